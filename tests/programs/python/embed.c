/* embed CODE [LIBPYTHON]: runs the code twice, each time in a new interpreter. With LOAD, that is
 * in a library which is unloaded afterwards. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef LOAD
#define FIND(name) dlsym(library, #name)
#else
void Py_Initialize(void), Py_Finalize(void);
int PyRun_SimpleString(const char *code);
#define FIND(name) name
#endif

static void *volatile kept;

__attribute__((noinline)) static int host_runs_python(void *library, const char *code)
{
    (void)library;
    void (*initialize)(void) = FIND(Py_Initialize), (*finalize)(void) = FIND(Py_Finalize);
    int (*run)(const char *) = FIND(PyRun_SimpleString);
    initialize();
    int result = run(code);
    finalize();
    return result;
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 2; round++) {
        void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL) : NULL;
        if (host_runs_python(library, argv[1]))
            return 1;
        if (library)
            dlclose(library);
        kept = malloc(100);
        free(kept);
    }
    return 0;
}
