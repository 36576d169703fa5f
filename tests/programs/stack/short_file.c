/* Maps a page past the end of a file, so that the leak scan faults after it has unwound. With an
 * argument, it loads that library by dlopen and asks for the check. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    size_t page = (size_t)getpagesize();
    FILE *file = tmpfile();
    if (!file || ftruncate(fileno(file), (off_t)page) ||
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
        return 2;
    if (argc == 1)
        return 0;
    int (*check_leaks)(void *) = dlsym(dlopen(argv[1], RTLD_NOW), "hprof_check_leaks");
    char result[256] = {0};
    check_leaks(result);
    return 0;
}
