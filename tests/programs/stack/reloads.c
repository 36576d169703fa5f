/* Runs a plugin so many times, each at a new address. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = argc == 3 ? strtol(argv[2], NULL, 10) : 0; left > 0; left--) {
        void *library = dlopen(argv[1], RTLD_NOW);
        void (*run)(size_t) = library ? dlsym(library, "plugin_run") : NULL;
        Dl_info info;
        if (!run || !dladdr(run, &info))
            return 1;
        run(1000);
        dlclose(library);
        if (mmap(info.dli_fbase, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            return 1;
    }
}
