/* namespace-host STEP...: takes these steps in order, with namespace-plugin.so from its run path.
 * It does not import dlmopen unless IMPORTS is defined. */
#define _GNU_SOURCE
#include "namespace.h"
#include "work.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLUGIN "namespace-plugin.so"

static void *module;
static const struct plugin *plugin;

static void adopt(void *opened)
{
    module = opened;
    plugin = module ? dlsym(module, "plugin") : NULL;
    if (!plugin)
        abort();
}

static void *open_in(Lmid_t namespace, const char *name)
{
#ifdef IMPORTS
    void *volatile opened = dlmopen(namespace, name, RTLD_LAZY);
#else
    __typeof__(dlmopen) *open = dlsym(dlopen(LIBC_SO, RTLD_NOW), "dlmopen");
    void *volatile opened = open(namespace, name, RTLD_NOW);
#endif
    return opened;
}

static void open_after_its_libc(void)
{
    Lmid_t namespace;
    if (dlinfo(open_in(LM_ID_NEWLM, LIBC_SO), RTLD_DI_LMID, &namespace))
        abort();
    adopt(open_in(namespace, PLUGIN));
}

static void *call_in(void *unused)
{
    char *block = memcpy(malloc(HANDED_BYTES), "handed", sizeof "handed");
    plugin->use_keys();
    plugin->take(block);
    plugin->take(plugin->give());
    return unused;
}

static void call_in_from_a_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_in, NULL) || pthread_join(thread, NULL))
        abort();
}

/* As large pages do, it keeps a table of libc's size from being made writable. */
static void refuse_symbol_changes(void)
{
    enum { LEAST_BYTES = 48 << 10, MOST_BYTES = 128 << 10 };
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 6),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_READ | PROT_WRITE, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, LEAST_BYTES, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, MOST_BYTES, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        abort();
}

DEFINE_WORK(work)

static atomic_bool is_done;

static void *reload(void *unused)
{
    while (!is_done)
        dlclose(open_in(LM_ID_NEWLM, LIBM_SO));
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* A stack that is not from glibc's cache makes the loader allocate. */
static void start_thread_and_exit(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16 << 20);
    alarm(20);
    _exit(pthread_create(&thread, &attributes, do_nothing, NULL) || pthread_join(thread, NULL));
}

static void fork_during_loads(void)
{
    pthread_t thread;
    int status = pthread_create(&thread, NULL, reload, NULL);
    for (int i = 0; i < 100 && !status; i++) {
        if (fork() == 0)
            start_thread_and_exit();
        wait(&status);
    }
    is_done = true;
    if (status || pthread_join(thread, NULL))
        abort();
}

static void take_step(const char *step)
{
    if (!strcmp(step, "dlopen"))
        adopt(dlopen(PLUGIN, RTLD_NOW));
    else if (!strcmp(step, "dlmopen"))
        adopt(open_in(LM_ID_NEWLM, PLUGIN));
    else if (!strcmp(step, "libc-first"))
        open_after_its_libc();
    else if (!strcmp(step, "refuse"))
        refuse_symbol_changes();
    else if (!strcmp(step, "work"))
        work(0.3);
    else if (!strcmp(step, "forks"))
        fork_during_loads();
    else if (plugin && !strcmp(step, "cancel"))
        plugin->cancel_a_thread();
    else if (plugin && !strcmp(step, "exit"))
        plugin->quit();
    else if (plugin && !strcmp(step, "dlclose"))
        dlclose(module);
    else if (plugin && !strcmp(step, "threads"))
        plugin->run_threads();
    else if (plugin && !strcmp(step, "call"))
        call_in_from_a_thread();
    else if (plugin && !strcmp(step, "free"))
        free(plugin->give());
    else
        abort();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        take_step(argv[i]);
    return 0;
}
