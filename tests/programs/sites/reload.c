/* Calls two plugins that have the same code and take the same address in turn. The second leaks. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (volatile int i = 1; i + 1 < argc; i += 2) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void (*function)(int) = dlsym(plugin, argv[i + 1]);
        printf("%p\n", function);
        for (volatile int call = 0; call < 10; call++)
            function(i > 1);
        dlclose(plugin);
    }
}
