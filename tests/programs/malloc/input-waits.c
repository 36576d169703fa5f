/* Reads from a socket while there is memory to give back, and prints how that ended. Its argument
 * names what ends it. A child acts once the reader is asleep. */
#include "shapes.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>

static const char *way;
static int ends[2];

static bool is(const char *name)
{
    return !strcmp(way, name);
}

static void on_signal(int number)
{
    (void)number;
}

static void wait_until_asleep(pid_t process)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    while (state != 'S') {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
        fclose(file);
        usleep(10000);
    }
}

static void act(pid_t reader)
{
    close(STDOUT_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    CHECK(getppid() == reader);
    wait_until_asleep(reader);
    if (is("data-then-signal"))
        CHECK(write(ends[1], "x", 1) == 1);
    if (strstr(way, "signal"))
        kill(reader, is("fatal-signal") ? SIGTERM : is("ignored-signal") ? SIGWINCH : SIGUSR1);
    if (is("terminal-hang-up"))
        close(ends[1]);
    if (is("terminal-data"))
        CHECK(write(ends[1], "x\n", 2) == 2);
    if (is("data") || is("restarting-signal") || is("blocked-signal") || is("ignored-signal")) {
        usleep(100000);
        CHECK(write(ends[1], "x", 1) == 1);
    }
    /* Its end would send a signal. It dies with the reader. */
    for (;;)
        pause();
}

/* These fail at once, though poll would wait. */
static ssize_t call_wrongly(void)
{
    char byte;
    int pipe_ends[2], listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(!pipe(pipe_ends));
    CHECK(!bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
    CHECK(!listen(listener, 1));
    return recv(pipe_ends[0], &byte, 1, 0) + accept(ends[0], NULL, NULL) +
           read(listener, &byte, 1) + read(eventfd(0, 0), &byte, 1);
}

int main(int argc, char **argv)
{
    way = argc > 1 ? argv[1] : "";
    /* Given both, the kernel prefers the data only for a pipe. */
    CHECK(!(is("data-then-signal") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)));
    if (strstr(way, "terminal"))
        CHECK(!openpty(&ends[1], &ends[0], NULL,
                       is("terminal-polled") ? &(struct termios){0} : NULL, NULL));
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = is("restarting-signal") ? SA_RESTART : 0};
    sigaction(SIGUSR1, &action, NULL);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, is("blocked-signal") ? SIGUSR1 : SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (is("time-limit"))
        setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 10000},
                   sizeof(struct timeval));
    if (is("nonblocking"))
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
    pid_t reader = getpid();
    if (!fork())
        act(reader);
    if (is("terminal-hang-up"))
        close(ends[1]);
    fill_and_free_twice(64 * MIB);
    size_t before_mib = resident_mib();

    char byte;
    errno = EDOM;
    ssize_t result = is("wrong")       ? call_wrongly()
                     : is("dont-wait") ? recv(ends[0], &byte, 1, MSG_DONTWAIT)
                                       : read(ends[0], &byte, !is("nothing"));
    int error = errno;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("%zd, %s, next file %d, SIGINT blocked %d\n", result, strerror(error), dup(0),
           sigismember(&mask, SIGINT));
    /* Memory that has gone shows that a second was spent waiting. */
    if (is("time-limit") || is("nonblocking") || is("dont-wait") || is("nothing") ||
        is("terminal-polled") || is("wrong"))
        CHECK(resident_mib() + 32 > before_mib);
    return 0;
}
