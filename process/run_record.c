#include "process/run_record.h"

#include "base/message.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "base/tool_protocol.h"
#include "heapdump/leaks/inherited.h"
#include "process/identity.h"
#include "process/program.h"
#include "sampler/stack/capture.h"
#include "sampler/stack/stack_profile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NO_DESCRIPTOR = -1, ID_BYTES = 48 };

/* With the PID, it tells processes apart: PIDs come again, and containers share them. */
static int64_t started_ns;
static int started_id;
static bool is_chosen, owes_verdict, has_verdict;
static atomic_bool may_be_host;
static int verdict = NO_DESCRIPTOR;

static void format_id(char id[ID_BYTES], int process)
{
    snprintf(id, ID_BYTES, "%" PRId64 "-%d", started_ns, process);
}

static int open_in_folder(const char *name, const char *suffix, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", settings.run_folder, name, suffix);
    return descriptor_open(path, O_APPEND | O_NOFOLLOW | flags);
}

static int open_own_file(const char *suffix)
{
    char id[ID_BYTES];
    format_id(id, os_process_id());
    return open_in_folder(id, suffix, O_WRONLY | O_CREAT);
}

/* In one write, so that the entries of processes do not mix. */
static bool log_event_of(int process, enum run_event event, const char *program)
{
    char id[ID_BYTES], entry[ID_BYTES + PATH_MAX + sizeof "E  "];
    format_id(id, process);
    int length = snprintf(entry, sizeof entry, "%c %s %s", event, id, program);
    int log = open_in_folder(RUN_EVENTS_NAME, "", O_WRONLY);
    if (log < 0)
        return false;
    bool is_written = descriptor_write(log, entry, (size_t)length + 1) == 0;
    descriptor_close(log);
    return is_written;
}

static bool log_event(enum run_event event, const char *program)
{
    return log_event_of(os_process_id(), event, program);
}

static void show_life(void)
{
    int log = open_in_folder(RUN_EVENTS_NAME, "", O_RDONLY);
    if (log < 0)
        return;
    file_lock_byte_for_life(log, started_ns);
    descriptor_close(log);
}

static bool wants_verdicts(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" RUN_WANTS_VERDICTS_NAME, settings.run_folder);
    return file_access(path, F_OK) == 0;
}

static bool log_own_binary(enum run_event event)
{
    char binary[PATH_MAX];
    program_binary_path(binary);
    return log_event(event, binary);
}

static void log_start(void *unused)
{
    (void)unused;
    if (!is_chosen)
        may_be_host = log_own_binary(RUN_EVENT_SKIPPED) && wants_verdicts();
    else if (settings.heap_check == HEAP_CHECK_OFF)
        log_own_binary(RUN_EVENT_CHECK_OFF);
    else
        owes_verdict = log_own_binary(RUN_EVENT_SELECTED) && wants_verdicts();
    if (is_chosen)
        show_life();
}

void run_record_start(bool is_selected)
{
    if (!settings.run_folder)
        return;
    started_ns = os_clock_ns(CLOCK_REALTIME);
    started_id = os_process_id();
    is_chosen = is_selected;
    side_stack_run(log_start, NULL);
    if (owes_verdict)
        leak_inherited_make_claims();
}

static void log_bare_event(void *event)
{
    log_event(*(enum run_event *)event, "");
}

static void log_if_checked(enum run_event event)
{
    if (owes_verdict && identity_is_ours())
        side_stack_run(log_bare_event, &event);
}

void run_record_after_fork_in_child(void)
{
    log_if_checked(RUN_EVENT_FORKED);
}

static void log_event_with_binary(void *event)
{
    log_own_binary(*(enum run_event *)event);
}

void run_record_after_raw_fork_in_child(void)
{
    if (is_chosen)
        side_stack_try(log_event_with_binary, &(enum run_event){RUN_EVENT_CLONED});
}

void run_record_stopped(void)
{
    if (is_chosen)
        side_stack_try(log_event_with_binary, &(enum run_event){RUN_EVENT_STOPPED});
}

void run_record_leaks(void)
{
    if (is_chosen)
        side_stack_run(log_event_with_binary, &(enum run_event){RUN_EVENT_LEAKED});
}

void run_record_exec(void)
{
    log_if_checked(RUN_EVENT_EXEC);
}

void run_record_failed_exec(void)
{
    if (identity_is_fork_child())
        log_if_checked(RUN_EVENT_GOES_ON);
}

void run_record_daemon(void)
{
    if (identity_is_fork_child())
        log_if_checked(RUN_EVENT_EXEC);
}

void run_record_cut_short(void)
{
    log_if_checked(RUN_EVENT_CUT_SHORT);
}

static bool would_select(const char *binary, const char *as_started)
{
    return !settings.program || program_path_is_among(settings.program, binary, as_started);
}

struct launch {
    struct program_name name;
    enum run_event event;
};

static void log_launch(void *context)
{
    const struct launch *launch = context;
    char binary[PATH_MAX];
    if (program_file_find(launch->name, binary) && would_select(binary, launch->name.text))
        log_event(launch->event, binary);
}

static void record_launch(struct launch launch, bool is_exec)
{
    bool answers_for_process = owes_verdict && started_id == os_process_id();
    if (settings.run_folder && launch.name.text && !(is_exec && answers_for_process))
        side_stack_run(log_launch, &launch);
}

void run_record_launch(struct program_name name, bool is_exec)
{
    record_launch((struct launch){name, RUN_EVENT_LAUNCH}, is_exec);
}

void run_record_failed_launch(struct program_name name, bool is_exec)
{
    record_launch((struct launch){name, RUN_EVENT_NO_LAUNCH}, is_exec);
}

struct question {
    struct program_name name;
    bool is_relative;
};

static void ask_if_relative(void *context)
{
    struct question *question = context;
    question->is_relative = program_name_is_relative(question->name);
}

bool run_record_needs_child(struct program_name name)
{
    struct question question = {.name = name};
    if (settings.run_folder && name.text)
        side_stack_run(ask_if_relative, &question);
    return question.is_relative;
}

struct spawn {
    struct program_name name;
    int child;
};

/* The file that the name means here is the best guess at whether the child's is selected. */
static void log_spawn(void *context)
{
    const struct spawn *spawn = context;
    const char *text = spawn->name.text;
    char binary[PATH_MAX];
    bool is_found = program_file_find(spawn->name, binary);
    if (would_select(is_found ? binary : text, text))
        log_event_of(spawn->child, RUN_EVENT_SPAWNED, text);
}

void run_record_spawned(struct program_name name, int child)
{
    side_stack_run(log_spawn, &(struct spawn){name, child});
}

/* The next after `*id`, or NULL. */
static const struct module *next_selected_library(module_id *id)
{
    const struct module *module;
    while (settings.program && (module = module_get(++*id))) {
        if (!module->is_program && !module->is_hprof && !module->is_vdso &&
            program_path_is_among(settings.program, module->path, module->path))
            return module;
    }
    return NULL;
}

static int note_module(struct dl_phdr_info *module, size_t size, void *has_news)
{
    (void)size;
    static unsigned long long loads_seen; /* under the loader's lock */
    *(bool *)has_news |= module->dlpi_adds != loads_seen;
    loads_seen = module->dlpi_adds;
    if (!*(bool *)has_news)
        return 1;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_X)
            module_find(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    }
    return 0;
}

static void log_if_host(void *unused)
{
    (void)unused;
    bool has_news = false;
    dl_iterate_phdr(note_module, &has_news);
    if (!has_news || !next_selected_library(&(module_id){MODULE_NONE}) ||
        !atomic_exchange(&may_be_host, false))
        return;
    log_own_binary(RUN_EVENT_HOST);
}

void run_record_libraries(void)
{
    /* In the child of a fork, a thread that is gone may hold the lock. */
    if (may_be_host && started_id == os_process_id())
        side_stack_run(log_if_host, NULL);
}

static void open_verdict(void *unused)
{
    (void)unused;
    module_id id = MODULE_NONE;
    for (const struct module *library; (library = next_selected_library(&id));)
        log_event(RUN_EVENT_LIBRARY, library->path);
    verdict = open_own_file(RUN_VERDICT_SUFFIX);
}

void run_record_begin_verdict(void)
{
    if (owes_verdict)
        side_stack_run(open_verdict, NULL);
    has_verdict = verdict >= 0 && message_divert(verdict);
}

void run_record_end_verdict(void)
{
    if (has_verdict)
        message_end_diversion();
    if (verdict >= 0)
        descriptor_close(verdict);
    verdict = NO_DESCRIPTOR;
}

bool run_record_has_verdict(void)
{
    return has_verdict;
}

struct crash {
    int signal_number;
    stack_id stack;
};

static void write_crash(void *context)
{
    static const struct profile_value_type crashes = {"crashes", "count"};
    const struct crash *crash = context;
    int file = open_own_file(RUN_CRASH_SUFFIX);
    if (file < 0)
        return;
    struct stack_profile *profile =
        stack_profile_begin(file, &(struct profile_header){.sample_types = &crashes,
                                                           .sample_type_count = 1,
                                                           .period_type = crashes,
                                                           .start_ns = started_ns,
                                                           .reason = "signal"});
    stack_profile_comment_number(profile, "signal", crash->signal_number);
    stack_profile_add(profile, crash->stack, &(int64_t){1}, NULL, 0);
    stack_profile_finish(profile);
    descriptor_close(file);
}

void run_record_crash(int signal_number, int thread_id, const ucontext_t *context)
{
    if (!settings.run_folder || !run_signal_is_crash(signal_number))
        return;
    stack_id stack = thread_id == os_thread_id() ? stack_capture_signal(context)
                                                 : stack_capture_signal_native(context);
    side_stack_run(write_crash, &(struct crash){signal_number, stack});
}
