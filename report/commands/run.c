#include "report/commands/run.h"

#include "base/compiler.h"
#include "base/tool_protocol.h"
#include "report/commands/preload.h"
#include "report/load/paths.h"
#include "report/util/file.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <dirent.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* As env and the shells have them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

static const char usage[] =
    "Usage: hprof run [--output=FOLDER] [--leaks] -- COMMAND [ARGUMENT...]\n"
    "Runs the command under both profilers, and prints a summary on standard error.\n\n"
    "  --output=FOLDER  where the profiles go; by default a new folder, hprof-COMMAND-XXXXXX\n"
    "  --leaks          give every leak a stack, and exit with status 1 on leaks\n";

static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                        SIGUSR2, SIGALRM, SIGABRT, SIGWINCH};

/* Without --charge_callers, a C++ program's allocations would all show as std::allocator's. */
static const struct summary {
    const char *name, *title, *flag;
} summaries[] = {
    {RUN_CPU_NAME, "CPU hot spots", "--text"},
    {RUN_HEAP_NAME, "allocation hot spots", "--charge_callers"},
};

struct run {
    char **command;
    const char *output;
    bool checks_leaks;
    bool wants_help;
};

static bool parse_arguments(int argc, char **argv, struct run *run)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"leaks", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    argv[0] = "hprof run";
    for (int option; (option = getopt_long_only(argc, argv, "+", options, NULL)) != -1;) {
        if (option == '?')
            return false;
        run->output = option == 'o' ? optarg : run->output;
        run->checks_leaks |= option == 'l';
        run->wants_help |= option == 'h';
    }
    run->command = argv + optind;
    return run->wants_help || run->command[0];
}

static char *make_new_folder(const char *parent, const char *command)
{
    char *folder = checked_format("%s/hprof-%.64s-XXXXXX", parent, path_base_name(command));
    if (mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

static bool is_writable_folder(const char *path)
{
    char *inside = checked_format("%s/.", path);
    bool is_writable = access(inside, W_OK) == 0;
    free(inside);
    return is_writable;
}

static char *make_folder(const struct run *run, struct error *error)
{
    char *folder = NULL;
    if (!run->output) {
        folder = make_new_folder(".", run->command[0]);
        if (!folder)
            folder = make_new_folder(getenv("TMPDIR") ?: P_tmpdir, run->command[0]);
    } else if ((!mkdir(run->output, ACCESSPERMS) || errno == EEXIST) &&
               is_writable_folder(run->output)) {
        folder = checked_format("%s%s", run->output[0] == '-' ? "./" : "", run->output);
    }
    if (!folder)
        error_format(error, "cannot make the folder %s: %s; name another with --output",
                     run->output ? run->output : "for the profiles", strerror(errno));
    return folder;
}

static void set_path(const char *variable, const char *folder, const char *name)
{
    char *path = checked_format("%s/%s", folder, name);
    setenv(variable, path, true);
    free(path);
}

static bool prepare_environment(const struct run *run, const char *folder, struct error *error)
{
    set_path("CPUPROFILE", folder, RUN_CPU_NAME);
    set_path("HEAPPROFILE", folder, RUN_HEAP_NAME);
    if (run->checks_leaks)
        setenv("HEAPCHECK", "normal", true);
    /* The command begins a run of its own, even if this tool is part of another. */
    unsetenv(CPU_OWNER_VARIABLE);
    unsetenv(HEAP_OWNER_VARIABLE);
    return preload_library(error);
}

/* The terminal signals its whole foreground group, so the command has those already. A hang-up
 * goes to the session's leader alone. */
static bool needs_forwarding(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGHUP && getsid(0) == getpid();
    return info->si_pid != child;
}

static int wait_and_forward(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD &&
            needs_forwarding(&info, child))
            kill(child, info.si_signo);
    }
    return status;
}

static _Noreturn void exec_command(char **command)
{
    /* SIGKILL cannot be caught and forwarded, so the kernel does it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvp(command[0], command);
    int failure = errno;
    notice("cannot run %s: %s", command[0], strerror(failure));
    _exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* Returns a wait status. The signals stay blocked, so that a late one cannot cut the summary. */
static int run_command(char **command)
{
    sigset_t awaited, inherited_mask;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(forwarded_signals); i++)
        sigaddset(&awaited, forwarded_signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&awaited, number);
    sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);

    pid_t child = fork();
    if (child < 0) {
        notice("cannot run %s: %s", command[0], strerror(errno));
        return W_EXITCODE(STATUS_CANNOT_RUN, 0);
    }
    if (child == 0) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        exec_command(command);
    }
    return wait_and_forward(child, &awaited);
}

/* When the newest file of a profile was written, or 0 if there is none. */
static int64_t last_written_ns(const char *folder, const char *name)
{
    DIR *listing = opendir(folder);
    int64_t newest_ns = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_starts_with(entry->d_name, name))
            continue;
        char *path = checked_format("%s/%s", folder, entry->d_name);
        int64_t written_ns = path_modified_ns(path);
        newest_ns = written_ns > newest_ns ? written_ns : newest_ns;
        free(path);
    }
    if (listing)
        closedir(listing);
    return newest_ns;
}

/* On standard error, for standard output is the command's. */
static void print_hot_spots(const struct summary *summary, const char *folder)
{
    char *path = checked_format("%s/%s", folder, summary->name), *word = text_shell_word(path);
    fputc('\n', stderr);
    notice("%s, from: hprof %s --children %s", summary->title, summary->flag, word);
    free(word);
    pid_t reporter = fork();
    if (reporter == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        unsetenv("LD_PRELOAD");
        execl("/proc/self/exe", "hprof", summary->flag, "--children", "--nodecount=10", path, NULL);
        _exit(STATUS_FAILED);
    }
    if (reporter > 0)
        waitpid(reporter, NULL, 0);
    free(path);
}

static int exit_like_command(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    /* Our core would overwrite the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    return STATUS_SIGNAL_BASE + WTERMSIG(status);
}

static int run_and_summarize(const struct run *run, const char *folder)
{
    const char *obstacle = preload_obstacle(run->command[0]);
    if (obstacle)
        notice("%s %s. It runs without profiling.", run->command[0], obstacle);
    /* The folder may hold an earlier run's profiles, which say nothing of this one. */
    int64_t earlier_ns[COUNT_OF(summaries)];
    for (size_t i = 0; i < COUNT_OF(summaries); i++)
        earlier_ns[i] = last_written_ns(folder, summaries[i].name);
    int status = run_command(run->command);
    signal(SIGPIPE, SIG_IGN);
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(summaries); i++) {
        int64_t written_ns = last_written_ns(folder, summaries[i].name);
        if (!written_ns || written_ns == earlier_ns[i])
            continue;
        print_hot_spots(&summaries[i], folder);
        any = true;
    }
    bool has_run = !WIFEXITED(status) || (WEXITSTATUS(status) != STATUS_NOT_FOUND &&
                                          WEXITSTATUS(status) != STATUS_CANNOT_RUN);
    if (!any && !obstacle && has_run)
        notice("%s left no profile in %s", run->command[0], folder);
    return status;
}

int command_run(int argc, char **argv)
{
    struct run run = {0};
    bool parsed = parse_arguments(argc, argv, &run);
    if (!parsed || run.wants_help) {
        fputs(usage, parsed ? stdout : stderr);
        return parsed ? STATUS_OK : STATUS_FAILED;
    }
    struct error error;
    int status = W_EXITCODE(STATUS_FAILED, 0);
    char *folder = make_folder(&run, &error);
    if (folder && prepare_environment(&run, folder, &error))
        status = run_and_summarize(&run, folder);
    else
        notice("%s", error.message);
    if (folder && !run.output)
        rmdir(folder); /* succeeds only if it is empty */
    free(folder);
    return exit_like_command(status);
}
