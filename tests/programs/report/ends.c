/* Leaks, crashes or ends in the way that its argument names. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

static __attribute__((noinline)) void lose_record(void)
{
    for (int i = 0; i < 2; i++)
        sink = malloc(500);
    sink = NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        lose_record();
    sink = NULL;
}

static __attribute__((noinline)) void follow_null(void)
{
    *(volatile int *)sink = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static __attribute__((noinline)) void scrub_stack(void)
{
    char bytes[4096];
    explicit_bzero(bytes, sizeof bytes);
}

static void end_as_child(const char *way, char **command)
{
    char *no_variables[] = {NULL};
    if (!strcmp(way, "daemon") && daemon(1, 1) != 0)
        abort();
    if (!strcmp(way, "killed")) {
        if (command[0])
            execvp(command[0], command);
        lose_record();
        raise(SIGKILL);
    }
    if (!command[0])
        return;
    if (!strcmp(way, "execv"))
        execv(command[0], command);
    if (!strcmp(way, "execvpe"))
        execvpe(command[0], command, no_variables);
    if (!strcmp(way, "fexecve"))
        fexecve(open(command[0], O_RDONLY), command, no_variables);
    if (!strcmp(way, "execveat"))
        execveat(open("tests", O_PATH), command[0], command, no_variables, 0);
    if (!strcmp(way, "posix_spawnp") &&
        !posix_spawnp(NULL, command[0], NULL, NULL, command, no_variables))
        wait(NULL);
    if (!strncmp(way, "spawn-in-tests", strlen("spawn-in-tests"))) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addchdir_np(&actions, "tests");
        char **variables = strstr(way, "-bare") ? no_variables : environ;
        if (!posix_spawnp(NULL, command[0], &actions, NULL, command, variables))
            wait(NULL);
        posix_spawn_file_actions_destroy(&actions);
    }
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "child") && fork())
        return wait(NULL) < 0;
    if (!strcmp(way, "child-_exit"))
        return fork() ? wait(NULL) < 0 : (_exit(0), 0);
    if (!strcmp(way, "fork")) {
        if (fork())
            return wait(NULL) < 0;
        end_as_child(argv[2], argv + 3);
    }
    if (!strcmp(way, "orphan")) {
        if (fork())
            return 0;
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        usleep(strtoul(argv[2], NULL, 10) * 1000);
        lose_record();
    }
    int status = 0;
    if (!strcmp(way, "jailed-child") && fork())
        return wait(&status) < 0 || status;
    if (!strcmp(way, "jailed-child") && chroot(".") != 0)
        return 9;
    if (!strcmp(way, "other-user") && setuid(65534) != 0)
        return 9;
    if (!strcmp(way, "leak") || !strcmp(way, "child") || !strcmp(way, "other-user"))
        lose_record();
    if (!strcmp(way, "deep"))
        descend(argc);
    scrub_stack();
    if (!strcmp(way, "term"))
        raise(SIGTERM);
    if (!strcmp(way, "crash"))
        follow_null();
    if (!strcmp(way, "raw"))
        __asm__ volatile("" ::"r"(syscall(SYS_exit, 0)));
    if (!strcmp(way, "exec"))
        execv(argv[2], argv + 2);
    if (!strcmp(way, "bare-exec"))
        execve(argv[2], argv + 2, (char *[]){NULL});
    if (!strcmp(way, "_exit"))
        _exit(0);
    if (!strcmp(way, "free-twice")) {
        sink = malloc(8);
        free(sink);
        free(sink);
    }
    return 0;
}
