/* Works, starts another process or program in the way that its argument names, and works again.
 * Whoever does second_work prints its process ID. */
#define _GNU_SOURCE
#include "work.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

DEFINE_WORK(first_work)
DEFINE_WORK(second_work)
DEFINE_WORK(last_work)

static int be_second(void)
{
    second_work(0.1);
    printf("%d\n", getpid());
    return 0;
}

static int exec_by(const char *form, char *path)
{
    char *arguments[] = {path, "second", NULL};
    if (!strcmp(form, "execl"))
        return execl(path, path, "second", NULL);
    if (!strcmp(form, "execlp"))
        return execlp(path, path, "second", NULL);
    if (!strcmp(form, "execle"))
        return execle(path, path, "second", NULL, environ);
    if (!strcmp(form, "execv"))
        return execv(path, arguments);
    if (!strcmp(form, "execvp"))
        return execvp(path, arguments);
    if (!strcmp(form, "execvpe"))
        return execvpe(path, arguments, environ);
    if (!strcmp(form, "SYS_execve"))
        return (int)syscall(SYS_execve, path, arguments, environ);
    if (!strcmp(form, "fexecve"))
        return fexecve(open(path, O_RDONLY), arguments, environ);
    if (!strcmp(form, "execveat"))
        return execveat(AT_FDCWD, path, arguments, environ, 0);
    return execve(path, arguments, environ);
}

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
static void vfork_and_exec(char *path)
{
    if (vfork() == 0) {
        execl(path, path, "second", NULL);
        _exit(0);
    }
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

static int start_child(const char *how, char *path)
{
    pid_t child;
    if (getenv("ADD_NAMESPACE") && !dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW))
        abort();
    if ((!strcmp(how, "fork") && fork() == 0) || (!strcmp(how, "_Fork") && _Fork() == 0))
        exit(be_second());
    if (!strcmp(how, "syscall") && fork() == 0)
        _exit(exec_by("SYS_execve", path));
    if (!strcmp(how, "vfork"))
        vfork_and_exec(path);
    if (!strcmp(how, "posix_spawn"))
        return posix_spawn(&child, path, NULL, NULL, (char *[]){path, "second", NULL}, environ);
    /* Its first argument is a descriptor, and glibc has it from 2.39 on. */
    __typeof__(posix_spawn) *spawn = dlsym(RTLD_DEFAULT, "pidfd_spawn");
    if (!strcmp(how, "pidfd_spawn"))
        return spawn(&child, path, NULL, NULL, (char *[]){path, "second", NULL}, environ);
    setenv("SECOND", path, 1);
    if (!strcmp(how, "system"))
        return system("\"$SECOND\" second");
    if (!strcmp(how, "popen"))
        return pclose(popen("\"$SECOND\" second", "w"));
    return 0;
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    if (!strcmp(how, "second"))
        return be_second();
    char *path = argc > 2 ? argv[2] : argv[0];
    first_work(getenv("WORK_LONG") ? 1.1 : 0.1);
    if (chdir("/"))
        return 1;
    if (getenv("FORGET_NOTES") && (unsetenv("HPROF_CPU_OWNER") || unsetenv("HPROF_HEAP_OWNER")))
        return 1;
    if (strstr(how, "exec")) {
        exec_by(how, path);
        printf("%s\n", strerrorname_np(errno));
    } else if (start_child(how, path)) {
        return 1;
    }
    while (wait(NULL) > 0) {
    }
    last_work(0.1);
    return 0;
}
