/* jumps poll|fork|fork-again|exec [linger]: a handler jumps out of that call, or forks inside it,
 * as POSIX allows. Then the program loses 1000 bytes, and a new thread allocates, forks and exits.
 */
#define _GNU_SOURCE
#include "../malloc/shapes.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SOON_US = 200, BLOCKS = 400, BLOCK_BYTES = 100000 };

static sigjmp_buf landing;
static void *volatile sink;
static pid_t first_process;

static void jump(int number)
{
    siglongjmp(landing, number);
}

static void fork_again(int number)
{
    (void)number;
    if (fork() == 0)
        _exit(0);
}

/* Giving this back keeps the library busy for longer than the timer takes. */
static void make_garbage(void)
{
    static void *volatile blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
    for (int i = 0; i < BLOCKS; i++) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
}

static void signal_at_next_file(void)
{
    int folder = open(".", O_RDONLY);
    fcntl(folder, F_SETSIG, SIGALRM);
    fcntl(folder, F_NOTIFY, DN_CREATE);
}

static void call_under_signal(const char *way)
{
    if (!sigsetjmp(landing, 1)) {
        if (!strcmp(way, "exec"))
            signal_at_next_file();
        else
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = SOON_US}, NULL);
        if (!strcmp(way, "poll"))
            poll(NULL, 0, 0);
        else if (!strcmp(way, "exec"))
            execl("/dev/null", "null", NULL);
        else if (fork() == 0)
            _exit(0);
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    }
    if (getpid() != first_process)
        _exit(0);
    while (wait(NULL) > 0) {
    }
}

static void spin(int seconds)
{
    for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;) {
    }
}

static void *end(void *unused)
{
    make_garbage();
    if (fork() == 0)
        _exit(0);
    exit(wait(unused) < 0);
}

static void *lose(void *unused)
{
    sink = malloc(1000);
    sink = NULL;
    return unused;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    first_process = getpid();
    signal(SIGALRM, strcmp(argv[1], "fork-again") ? jump : fork_again);
    make_garbage();
    make_garbage();
    for (int round = 0; round < 3; round++) {
        /* Memory goes back after a whole period. This wait is one that the library does not see. */
        if (!strcmp(argv[1], "poll"))
            spin(1);
        call_under_signal(argv[1]);
    }
    spin(argc > 2 ? 2 : 0);
    pthread_join(start_thread(lose, NULL), NULL);
    pthread_join(start_thread(end, NULL), NULL);
}
