/* A handler forks again and again while its thread does nothing but take the allocator's locks. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORKS = 500 };

static volatile sig_atomic_t forks;

static void fork_and_wait(int number)
{
    (void)number;
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    if (++forks < FORKS)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
}

int main(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_and_wait}, NULL);
    raise(SIGALRM);
    while (forks < FORKS) {
        void *volatile block = malloc(100000);
        free(block);
    }
    return 0;
}
