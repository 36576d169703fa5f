/* steps STEP...: a service's life. SIGUSR1 stands for a request to dump. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, BIG_MEGABYTES = 20 };

static void *volatile sink;

static __attribute__((noinline)) void use_big_block(void)
{
    sink = malloc((size_t)BIG_MEGABYTES * MEGABYTE);
    free(sink);
    sink = NULL;
}

static __attribute__((noinline)) void use_small_block(void)
{
    sink = malloc(MEGABYTE);
    free(sink);
    sink = NULL;
}

static void limit_files(rlim_t bytes)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY});
}

int main(int argc, char **argv)
{
    for (char **step = argv + 1; step < argv + argc; step++) {
        if (!strcmp(*step, "big"))
            use_big_block();
        if (!strcmp(*step, "small"))
            use_small_block();
        if (!strcmp(*step, "dump"))
            raise(SIGUSR1);
        if (!strcmp(*step, "kill"))
            raise(SIGKILL);
        if (!strcmp(*step, "stop"))
            raise(SIGSTOP);
        if (!strcmp(*step, "full"))
            limit_files(0);
        if (!strcmp(*step, "room"))
            limit_files(RLIM_INFINITY);
        if (!strcmp(*step, "fork") && fork())
            return wait(NULL) < 0;
    }
    return 0;
}
