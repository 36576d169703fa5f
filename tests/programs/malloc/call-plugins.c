/* A C program that calls one function in each of some plugins, which do not see each other.
 * Usage: call-plugins FUNCTION PLUGIN... */
#include "../host/host.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        CHECK(plugin);
        void (*function)(void) = (void (*)(void))dlsym(plugin, argv[1]);
        CHECK(function);
        function();
    }
    return 0;
}
