/* Children that work and then get a signal at its default action must die of that signal. */
#include "host.h"

#include <signal.h>
#include <sys/wait.h>

int main(void)
{
    const int numbers[] = {SIGPROF, SIGALRM, SIGVTALRM, SIGIO, SIGTERM, SIGUSR2};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        pid_t child = fork();
        if (child == 0) {
            work_ms(15);
            kill(getpid(), numbers[i]);
            _exit(0);
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == numbers[i]);
    }
    return 0;
}
