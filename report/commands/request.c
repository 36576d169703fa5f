#include "report/commands/request.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/reserved_signal.h"
#include "base/os/send_signal.h"
#include "report/util/memory.h"
#include "report/util/moment.h"
#include "report/util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { POLL_US = 1000, BUSY_PAUSE_US = 10000, START_UP_TRIES = 50 };
/* A thread that tries to exec drops the signals that are pending, so each step is sent again. */
#define RESEND_NS (500 * NS_PER_MS)

/* What follows the text on the first line that holds it. Sets errno to 0 if none does. */
static char *find_in_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char *line = NULL, *found = NULL;
    for (size_t capacity = 0; !found && getline(&line, &capacity, file) > 0;) {
        const char *start = strstr(line, text);
        found = start ? checked_strdup(start + strlen(text)) : NULL;
    }
    free(line);
    fclose(file);
    errno = 0;
    return found;
}

/* A main thread that has ended shows no mappings, so another is asked too. */
static char *find_in_proc(pid_t pid, const char *name, const char *text)
{
    enum { THREADS_ASKED = 3 };
    char *pattern = checked_format("/proc/%d/task/*/%s", pid, name), *found = NULL;
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    int failure = ENOENT;
    for (size_t i = 0; i < paths.gl_pathc && i < THREADS_ASKED && !found; i++) {
        found = find_in_file(paths.gl_pathv[i], text);
        failure = errno == ENOENT ? failure : errno;
    }
    globfree(&paths);
    free(pattern);
    errno = failure;
    return found;
}

/* After `hprof run -- COMMAND &`, the shell knows the tool's PID and not the command's. */
static pid_t past_hprof_run(pid_t pid)
{
    char *link = checked_format("/proc/%d/exe", pid);
    char *program = realpath(link, NULL), *tool = realpath("/proc/self/exe", NULL);
    char *children =
        program && tool && strcmp(program, tool) == 0 ? find_in_proc(pid, "children", "") : NULL;
    pid_t command = children ? (pid_t)strtol(children, NULL, 10) : 0;
    free(children);
    free(tool);
    free(program);
    free(link);
    return command > 0 ? command : pid;
}

static bool fail_to_examine(pid_t pid, struct error *error)
{
    if (errno == ENOENT || errno == ESRCH)
        return FAIL(error, "there is no process %d", pid);
    return FAIL(error,
                "cannot examine process %d: %s. It obeys root, and its own user unless it is "
                "set-uid or has changed its user",
                pid, strerror(errno));
}

/* Without a handler, the signal would kill the process. */
static bool is_listening(pid_t pid, struct error *error)
{
    char *mapping = find_in_proc(pid, "maps", "/libhprof");
    if (!mapping && errno)
        return fail_to_examine(pid, error);
    if (!mapping)
        return FAIL(error,
                    "process %d does not run hprof; start it with LD_PRELOAD=libhprof.so. "
                    "The library is recognized by its name, which must begin with libhprof. The "
                    "loader ignores that variable at an exec whose real and effective IDs differ",
                    pid);
    free(mapping);
    char *mask = find_in_proc(pid, "status", "SigCgt:\t");
    bool listens = mask && (strtoull(mask, NULL, 16) >> (RESERVED_SIGNAL - 1) & 1);
    free(mask);
    return listens || FAIL(error,
                           "process %d has hprof loaded, but takes no requests: it is in a "
                           "sandbox, or see HPROF_REQUESTS",
                           pid);
}

/* An exec that goes past libc cannot ignore the signal first. But it drops the old memory, then the
 * pending signal, and the handler last. So the signal is harmless just after the memory that was
 * examined is seen to be still there: a file of /proc that was opened before then reads as empty.
 */
static bool still_has_memory(int memory)
{
    char byte;
    return pread(memory, &byte, sizeof byte, 0) == sizeof byte;
}

static int hold_memory(pid_t pid)
{
    char *pattern = checked_format("/proc/%d/task/*/maps", pid);
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    int memory = -1;
    for (size_t i = 0; i < paths.gl_pathc && memory < 0; i++) {
        memory = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (memory >= 0 && !still_has_memory(memory)) {
            close(memory);
            memory = -1;
        }
    }
    globfree(&paths);
    free(pattern);
    return memory;
}

/* A step that is not sent because of an exec is sent again later. */
static bool send_step(pid_t pid, uint32_t number, enum request_step step, struct error *error)
{
    union request_signal signal = {.number = number, .step = step, .magic = REQUEST_MAGIC};
    int memory = hold_memory(pid);
    bool is_ready = is_listening(pid, error);
    int failure = is_ready && still_has_memory(memory)
                      ? os_send_timer_signal(pid, RESERVED_SIGNAL, signal.value)
                      : 0;
    if (memory >= 0)
        close(memory);
    return is_ready &&
           (!failure || FAIL(error, "cannot signal process %d: %s", pid, strerror(-failure)));
}

/* A process that has only just started, or is trying to exec, needs a moment. */
static bool send_first_step(pid_t pid, uint32_t number, struct error *error)
{
    for (int tries = 0; !send_step(pid, number, REQUEST_OPEN, error); tries++) {
        if (tries == START_UP_TRIES || kill(pid, 0) != 0)
            return false;
        usleep(BUSY_PAUSE_US);
    }
    return true;
}

static void resend_if_due(pid_t pid, uint32_t number, enum request_step step, int64_t *sent_ns)
{
    struct error ignored;
    if (moment_monotonic_ns() - *sent_ns >= RESEND_NS && send_step(pid, number, step, &ignored))
        *sent_ns = moment_monotonic_ns();
}

/* The kernel names a file that was made with O_TMPFILE by its inode. */
static bool may_be_form(int folder, const char *name)
{
    char target[PATH_MAX] = {0};
    return readlinkat(folder, name, target, sizeof target - 1) > 0 &&
           (!fnmatch("/memfd:" REQUEST_FORM_NAME " (deleted)", target, 0) ||
            !fnmatch("*/#[0-9]* (deleted)", target, 0));
}

static bool has_stamp(const char *path, uint32_t number)
{
    struct request_stamp wanted = {REQUEST_FORM_NAME, number}, found;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size != sizeof found)
        return false;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    bool matches =
        read(file, &found, sizeof found) == sizeof found && !memcmp(&found, &wanted, sizeof found);
    close(file);
    return matches;
}

/* The name may come to mean another file at any moment, so that is opened only once it is held. */
static int open_if_form(int folder, const char *name, uint32_t number)
{
    int held = may_be_form(folder, name) ? openat(folder, name, O_PATH | O_CLOEXEC) : -1;
    if (held < 0)
        return -1;
    char *link = checked_format("/proc/self/fd/%d", held);
    int form = has_stamp(link, number) ? open(link, O_RDWR | O_CLOEXEC) : -1;
    free(link);
    close(held);
    return form;
}

/* A main thread that has ended shows no descriptors, so the next is asked. */
static int find_form(pid_t pid, uint32_t number)
{
    char *pattern = checked_format("/proc/%d/task/*/fd", pid);
    glob_t paths = {0};
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    int form = -1;
    bool has_any = false;
    for (size_t i = 0; i < paths.gl_pathc && !has_any; i++) {
        DIR *folder = opendir(paths.gl_pathv[i]);
        for (struct dirent *entry; folder && form < 0 && (entry = readdir(folder));) {
            has_any |= entry->d_name[0] != '.';
            form = open_if_form(dirfd(folder), entry->d_name, number);
        }
        if (folder)
            closedir(folder);
    }
    globfree(&paths);
    free(pattern);
    return form;
}

/* The process holds the lock until it has closed the form, has ended or has called exec. */
static bool is_closed(int form)
{
    return flock(form, LOCK_SH | LOCK_NB) == 0;
}

static uint32_t outcome_in(int form)
{
    uint32_t outcome = OUTCOME_PENDING;
    ssize_t bytes = pread(form, &outcome, sizeof outcome, offsetof(struct request_form, outcome));
    return bytes == sizeof outcome ? outcome : OUTCOME_PENDING;
}

static bool is_stopped(pid_t pid)
{
    char *state = find_in_proc(pid, "status", "State:\t");
    bool stopped = state && state[0] == 'T';
    free(state);
    return stopped;
}

static void print_messages(int form, uint64_t end)
{
    FILE *file = fdopen(dup(form), "r");
    char *line = NULL;
    size_t capacity = 0;
    if (!file)
        return;
    fseeko(file, sizeof(struct request_form), SEEK_SET);
    while ((!end || (uint64_t)ftello(file) < end) && getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        text_print(stderr, line);
        fputc('\n', stderr);
    }
    free(line);
    fclose(file);
}

struct request_answer {
    pid_t pid;
    int form;
    uint32_t number;
    int64_t deadline_ns, sent_ns;
    int polls;
    off_t data_start, data_next;
};

/* Pauses, unless nothing more will come. Work that has begun may take any time: a big heap's scan,
 * or a slow disk. */
static bool wait_for_more(struct request_answer *answer)
{
    if (outcome_in(answer->form) != OUTCOME_PENDING || is_closed(answer->form) ||
        (moment_monotonic_ns() > answer->deadline_ns && is_stopped(answer->pid)))
        return false;
    resend_if_due(answer->pid, answer->number, REQUEST_RUN, &answer->sent_ns);
    answer->polls += answer->polls < BUSY_PAUSE_US / POLL_US;
    usleep(answer->polls * POLL_US);
    return true;
}

/* Two equal readings show that neither met a half-written number. */
static bool has_data(struct request_answer *answer)
{
    uint64_t starts[2] = {0};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (pread(answer->form, &starts[i], sizeof *starts,
                  offsetof(struct request_form, data_offset)) != sizeof *starts)
            return false;
    }
    answer->data_start = answer->data_next = (off_t)starts[0];
    return starts[0] && starts[0] == starts[1];
}

ssize_t request_read_data(struct request_answer *answer, void *buffer, size_t bytes)
{
    ssize_t count;
    for (bool may_grow = true;
         !(count = pread(answer->form, buffer, bytes, answer->data_next)) && may_grow;)
        may_grow = wait_for_more(answer);
    if (count > 0) {
        answer->data_next += count;
        answer->polls = 0;
        fallocate(answer->form, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, answer->data_start,
                  answer->data_next - answer->data_start);
    }
    return count;
}

static void await_answer(struct request *request, struct request_answer *answer)
{
    bool wants_data = request->take_data;
    for (bool may_grow = true; may_grow;) {
        may_grow = wait_for_more(answer);
        if (wants_data && has_data(answer)) {
            request->take_data(answer, request->context);
            wants_data = false;
        }
    }
}

static void read_answer(struct request *request, int form, uint32_t number, int64_t deadline_ns)
{
    await_answer(request, &(struct request_answer){.pid = request->pid,
                                                   .form = form,
                                                   .number = number,
                                                   .deadline_ns = deadline_ns,
                                                   .sent_ns = moment_monotonic_ns()});
    uint32_t outcome = outcome_in(form);
    struct request_form *answer = &request->form;
    if (outcome != OUTCOME_PENDING && pread(form, answer, sizeof *answer, 0) != sizeof *answer)
        outcome = OUTCOME_PENDING;
    answer->outcome = outcome;
    answer->cpu_path[PATH_MAX - 1] = answer->heap_path[PATH_MAX - 1] = '\0';
    print_messages(form, answer->data_offset);
}

static bool fail_without_answer(const struct request *request, struct error *error)
{
    return FAIL(error,
                "process %d did not answer in %d s. It may be stopped, out of descriptors, in an "
                "exec or a sandbox, the child of a raw clone, or run with HPROF_REQUESTS=off",
                request->pid, request->timeout_seconds);
}

static bool has_snapshot(const struct request *request)
{
    return request->form.kind >= REQUEST_LEAKS;
}

/* A copy of the process has answered. Any later signal makes the process collect it. */
static void let_snapshot_be_reaped(pid_t pid, int form, uint32_t number)
{
    struct error ignored;
    for (int tries = 0; !is_closed(form) && tries < START_UP_TRIES; tries++)
        usleep(BUSY_PAUSE_US);
    usleep(BUSY_PAUSE_US);
    send_step(pid, number, REQUEST_RUN, &ignored);
}

static bool exchange(struct request *request, int64_t deadline_ns, struct error *error)
{
    pid_t pid = request->pid;
    uint32_t number = 0;
    if (getrandom(&number, sizeof number, 0) < 0)
        number = (uint32_t)moment_monotonic_ns();
    if (!send_first_step(pid, number, error))
        return false;
    int form;
    int64_t sent_ns = moment_monotonic_ns();
    while ((form = find_form(pid, number)) < 0 && moment_monotonic_ns() < deadline_ns &&
           kill(pid, 0) == 0) {
        resend_if_due(pid, number, REQUEST_OPEN, &sent_ns);
        usleep(POLL_US);
    }
    bool is_filled =
        form >= 0 && pwrite(form, &request->form, sizeof request->form, 0) == sizeof request->form;
    /* Also after giving up: a process that wakes later then closes the empty form again. If one
     * that has a form does not listen now, it is in an exec, and the form tells how that ends. */
    bool is_sent = send_step(pid, number, REQUEST_RUN, error);
    if (is_filled)
        read_answer(request, form, number, deadline_ns);
    if (is_filled && request->form.outcome != OUTCOME_PENDING && has_snapshot(request))
        let_snapshot_be_reaped(pid, form, number);
    if (form >= 0)
        close(form);
    return is_filled || (is_sent && fail_without_answer(request, error));
}

static bool explain(const struct request *request, struct error *error)
{
    pid_t pid = request->pid;
    switch (request->form.outcome) {
    case OUTCOME_DONE:
    case OUTCOME_LEAKS:
        return true;
    case OUTCOME_NO_PROFILER:
        return FAIL(error, "process %d has hprof loaded, but runs no profiler; use hprof start %d",
                    pid, pid);
    case OUTCOME_BUSY:
        return FAIL(error, "process %d stayed busy; try again", pid);
    case OUTCOME_UNSUPPORTED:
        return FAIL(error, "process %d runs another version of hprof; use that version's tool",
                    pid);
    case OUTCOME_PENDING:
        return FAIL(error, "process %d stopped, ended or called exec before it had answered", pid);
    default:
        return FAIL(
            error, "process %d could not do it; the cause is above, or on its standard error", pid);
    }
}

static bool parse_positive(const char *text, const char *meaning, int max, int *number)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (value < 1 || value > max || end[strspn(end, " \t\r\n")]) {
        notice("'%s' is not %s", text, meaning);
        return false;
    }
    *number = (int)value;
    return true;
}

bool request_parse_pid(const char *text, struct request *request)
{
    return parse_positive(text, "a process ID", INT_MAX, &request->pid);
}

bool request_parse_timeout(const char *text, struct request *request)
{
    enum { MAX_TIMEOUT_SECONDS = 1000000 };
    return parse_positive(text, "a number of seconds", MAX_TIMEOUT_SECONDS,
                          &request->timeout_seconds);
}

bool request_send(struct request *request, struct error *error)
{
    request->pid = past_hprof_run(request->pid);
    request->form.version = REQUEST_VERSION;
    const struct request_form question = request->form;
    int64_t deadline_ns = moment_monotonic_ns() + request->timeout_seconds * NS_PER_SECOND;
    while (exchange(request, deadline_ns, error)) {
        if (request->form.outcome != OUTCOME_BUSY || moment_monotonic_ns() > deadline_ns)
            return explain(request, error);
        usleep(BUSY_PAUSE_US);
        request->form = question;
    }
    return false;
}
