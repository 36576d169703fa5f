/* measure RESULT LIMIT_S REPEATS [NAME=VALUE]... COMMAND...
 * Runs a command with those variables and writes what it used to RESULT, as JSON. A process's
 * ru_maxrss includes what it held before exec, so the parent has to be as small as this one. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RESULT = 1, LIMIT_S, REPEATS, FIRST_WORD };
enum { STATUS_NOT_RUN = 127, STATUS_SIGNAL_BASE = 128, BYTES_PER_KIB = 1024 };

static volatile sig_atomic_t child, timed_out;

static void end_child(int signal_number)
{
    (void)signal_number;
    timed_out = 1;
    if (child > 0)
        kill(child, SIGKILL);
}

static double wall_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static int run(char **command)
{
    pid_t pid = fork();
    if (pid < 0) {
        perror("fork");
        return STATUS_NOT_RUN;
    }
    if (pid == 0) {
        execvp(command[0], command);
        perror(command[0]);
        _exit(STATUS_NOT_RUN);
    }
    child = pid;
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    child = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    int word = FIRST_WORD;
    while (word < argc && argv[word][0] != '/' && strchr(argv[word], '='))
        putenv(argv[word++]);
    if (word >= argc) {
        fputs("usage: measure RESULT LIMIT_S REPEATS [NAME=VALUE]... COMMAND...\n", stderr);
        return EXIT_FAILURE;
    }
    signal(SIGALRM, end_child);
    alarm(strtoul(argv[LIMIT_S], NULL, 10));

    int status = 0;
    double started_s = wall_s();
    for (long left = strtol(argv[REPEATS], NULL, 10); left > 0 && !status && !timed_out; left--)
        status = run(argv + word);
    double elapsed_s = wall_s() - started_s;
    alarm(0);

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *result = fopen(argv[RESULT], "w");
    if (!result) {
        perror(argv[RESULT]);
        return EXIT_FAILURE;
    }
    fprintf(result,
            "{\"status\": %d, \"timed_out\": %s, \"wall_s\": %f, \"cpu_s\": %f, "
            "\"peak_bytes\": %ld}\n",
            status, timed_out ? "true" : "false", elapsed_s,
            seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss * BYTES_PER_KIB);
    return fclose(result) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
