/* reload-by-link (PLUGIN FUNCTION)...: loads each under one name, and prints its function's
 * address.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        unlink("current.so");
        void *plugin = symlink(argv[i], "current.so") ? NULL : dlopen("./current.so", RTLD_NOW);
        void (*allocate)(int leaks) = plugin ? dlsym(plugin, argv[i + 1]) : NULL;
        if (!allocate)
            return 2;
        printf("%p\n", (void *)allocate);
        allocate(1);
        dlclose(plugin);
    }
    return 0;
}
