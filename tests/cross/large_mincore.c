/* Preloaded into qemu itself, which passes mincore on to the kernel: the program would get a byte
 * for each of this machine's pages, and overflow its buffer. This gives one for each of its own. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_PARTS = 65536 / 4096 };

int mincore(void *start, size_t bytes, unsigned char *states)
{
    const char *setting = getenv("QEMU_PAGESIZE");
    size_t page_bytes = setting ? strtoul(setting, NULL, 0) : (size_t)getpagesize();
    for (size_t done = 0; done < bytes; done += page_bytes, states++) {
        unsigned char parts[MAX_PARTS] = {0};
        if (syscall(SYS_mincore, (char *)start + done, page_bytes, parts) != 0)
            return -1;
        *states = 0;
        for (size_t i = 0; i < MAX_PARTS; i++)
            *states |= parts[i];
    }
    return 0;
}
