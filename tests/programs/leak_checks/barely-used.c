/* barely-used BYTES: replaces 100 MiB of buffers again and again, and writes the start of each.
 * Prints the peak of resident memory in MiB. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ALL_BYTES = 100 << 20, MOST_BUFFERS = 4096, ROUNDS = 30, KIB_PER_MIB = 1024 };

int main(int argc, char **argv)
{
    static char *volatile buffers[MOST_BUFFERS];
    size_t bytes = argc > 1 ? strtoul(argv[1], NULL, 10) : ALL_BYTES, count = ALL_BYTES / bytes;
    for (size_t i = 0; i < ROUNDS * count; i++) {
        free(buffers[i % count]);
        buffers[i % count] = malloc(bytes);
        buffers[i % count][0] = 1;
    }
    char text[BUFSIZ] = {0};
    if (read(open("/proc/self/status", O_RDONLY), text, sizeof text - 1) <= 0)
        return 1;
    printf("%ld\n", strtol(strstr(text, "VmHWM:") + strlen("VmHWM:"), NULL, 10) / KIB_PER_MIB);
    return 0;
}
