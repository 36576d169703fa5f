/* Execs itself without hprof, just after a handler has jumped within itself. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void jump_and_return(int number)
{
    static jmp_buf inside;
    if (!_setjmp(inside))
        _longjmp(inside, number);
}

int main(int argc, char **argv)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;) {
    }
    if (argc > 1)
        return 0;
    /* hprof creates a file here before the exec, with handlers held back. */
    sigaction(SIGIO, &(struct sigaction){.sa_handler = jump_and_return}, NULL);
    int folder = open(".", O_RDONLY | O_CLOEXEC);
    if (folder < 0 || fcntl(folder, F_NOTIFY, DN_CREATE) != 0)
        return 77;
    unsetenv("LD_PRELOAD");
    execl(argv[0], argv[0], "again", NULL);
    return 1;
}
