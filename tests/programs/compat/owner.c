/* Calls nothing of gperftools' by name. Prints the files that serve some of libc's functions. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>

int main(int count, char **names)
{
    for (int i = 1; i < count; i++) {
        Dl_info module;
        CHECK(dladdr(dlsym(RTLD_DEFAULT, names[i]), &module));
        char *path = realpath(module.dli_fname, NULL);
        puts(path);
        free(path);
    }
    burn_ms(50);
}
