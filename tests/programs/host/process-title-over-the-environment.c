/* Takes the room of its arguments and variables for a title. avahi measures that up to the end of
 * the last variable, and vsftpd adds up the lengths. */
#include "host.h"

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

extern char **environ;

static void clear_for_a_moment(char *start, size_t bytes)
{
    char *saved = malloc(bytes);
    CHECK(saved != NULL);
    memcpy(saved, start, bytes);
    explicit_bzero(start, bytes);
    memcpy(start, saved, bytes);
    free(saved);
}

/* The kernel's own pages may lie there, or the end of the address space. */
static int may_have_room_above_stack(void)
{
    size_t page = sysconf(_SC_PAGESIZE);
    const char *name = (const char *)getauxval(AT_EXECFN);
    char *top = (char *)(((uintptr_t)name + strlen(name) + page) & -page);
    if (mmap(top, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == top)
        return munmap(top, page) == 0;
    return getcwd(top, page) != NULL;
}

int main(int argc, char **argv)
{
    size_t sum = strlen(argv[0]) + 1;
    const char *last = argv[0];
    for (char **entry = environ; *entry; entry++)
        sum += strlen(last = *entry) + 1;
    clear_for_a_moment(argv[0], (size_t)(last + strlen(last) - argv[0]));
    if (may_have_room_above_stack())
        clear_for_a_moment(argv[0], sum);
    return 0;
}
