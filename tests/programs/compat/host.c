/* Opens the libraries in order, runs the last as a plugin, closes it and goes on. */
#include "check.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **libraries)
{
    CHECK(count > 1);
    void *library = NULL;
    for (int i = 1; i < count; i++) {
        if (!(library = dlopen(libraries[i], RTLD_NOW)))
            fputs(dlerror(), stderr);
        CHECK(library);
    }
    ((void (*)(void))dlsym(library, "plugin_main"))();
    dlclose(library);
    if (!fork())
        exit(0);
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}
