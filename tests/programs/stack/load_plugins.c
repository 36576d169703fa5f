/* Follows its arguments in order: `run LIBRARY BYTES` loads a plugin, lets it allocate and unloads
 * it; `keep LIBRARY` loads one for good; `move FROM TO` renames a file; `cd FOLDER`; `descriptors`
 * leaves only two free. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static __attribute__((noinline)) int run_plugin(const char *path, size_t bytes)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        return 1;
    void (*run)(size_t) = (void (*)(size_t))dlsym(library, "plugin_run");
    printf("%p\n", (void *)run);
    run(bytes);
    return dlclose(library) != 0;
}

static int leave_two_descriptors(void)
{
    int lowest_free = dup(0);
    close(lowest_free);
    return setrlimit(RLIMIT_NOFILE, &(struct rlimit){lowest_free + 2, lowest_free + 2});
}

int main(int argc, char **argv)
{
    int failed = 0;
    for (char **word = argv + 1; word < argv + argc && !failed; word++) {
        if (strcmp(*word, "run") == 0)
            failed = run_plugin(word[1], strtoul(word[2], NULL, 10));
        else if (strcmp(*word, "keep") == 0)
            failed = !dlopen(word[1], RTLD_NOW);
        else if (strcmp(*word, "move") == 0)
            failed = rename(word[1], word[2]);
        else if (strcmp(*word, "cd") == 0)
            failed = chdir(word[1]);
        else if (strcmp(*word, "descriptors") == 0)
            failed = leave_two_descriptors();
    }
    return failed != 0;
}
