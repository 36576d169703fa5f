#include "process/from_settings.h"

#include "base/message.h"
#include "base/os/os.h"
#include "base/own_memory.h"
#include "base/setting_value.h"
#include "base/settings.h"
#include "heapdump/heap_observer.h"
#include "heapdump/leaks/check.h"
#include "heapdump/profiler.h"
#include "malloc/control.h"
#include "process/captured_stderr.h"
#include "process/due_files.h"
#include "process/files/handover.h"
#include "process/lost_rights.h"
#include "process/profile_start.h"
#include "process/profiles.h"
#include "process/program.h"
#include "process/run_identity.h"
#include "process/run_record.h"
#include "process/signals/actions.h"
#include "profile/writer.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

extern char **__libc_stack_end;

static bool precedes_auxiliary_vector(char **word)
{
    enum { MAX_ENTRIES = 64 };
    while (*word++) {
    }
    const ElfW(auxv_t) *entry = (const void *)word;
    for (int i = 0; i < MAX_ENTRIES && entry[i].a_type != AT_NULL; i++) {
        if (entry[i].a_type == AT_RANDOM)
            return entry[i].a_un.a_val == getauxval(AT_RANDOM);
    }
    return false;
}

/* Until libc sets `environ`, it is where the kernel put it: after argc and the arguments. glibc
 * does not promise to point there, so what is found is checked. NULL if it is not there. */
static char *const *find_environment(void)
{
    if (environ)
        return environ;
    char **word = __libc_stack_end + 1;
    while (*word)
        word++;
    return precedes_auxiliary_vector(word + 1) ? word + 1 : NULL;
}

bool from_settings_can_start_early(void)
{
    /* A sanitizer allocates while it sets up its stand-ins for libc, which crash until then. */
    return !program_has_sanitizer() && find_environment();
}

static void set_retention(void)
{
    if (settings.aggressive_decommit && !settings.disable_memory_release)
        malloc_set_retention(RETAIN_NOTHING);
    else if (settings.disable_memory_release || settings.release_rate == 0)
        malloc_set_retention(RETAIN_ALL);
}

/* The kinds whose name this process is the first of its run to have, and those of them that
 * no earlier program of the process had. */
static unsigned first_of, named_here;
/* Those whose earlier files a first process would move aside, if HPROF_PROGRAM took it. */
static unsigned claimed_for_run;

static void name_files(enum profile_kind kind, const char *value, bool with_pid,
                       char *const *environment)
{
    struct family_name name;
    enum run_identity_note note = kind == PROFILE_CPU ? NOTE_CPU_OWNER : NOTE_HEAP_OWNER;
    bool is_first = run_identity_name_files(&name, note, value, environment);
    first_of |= is_first ? kind : 0;
    named_here |= run_identity_is_new(note) ? kind : 0;
    with_pid |= run_identity_needs_pid(environment);
    claimed_for_run |= settings.program && (!with_pid || name.is_of_hprof_run) ? kind : 0;
    profile_start_name(kind, &name, !is_first || with_pid);
}

static void claim_name(enum profile_kind kind)
{
    profile_start_claim_name(kind, first_of & kind, named_here & kind, claimed_for_run & kind);
}

static bool wants_profilers(void)
{
    return settings.cpu_profile || settings.heap_profile || settings_record_every_block() ||
           settings.tcmalloc_sample_interval_bytes;
}

static void start_log(char *const *environment)
{
    static char path[PATH_MAX];
    bool is_first = run_identity_name_log(path, settings.log_path, environment);
    int error = path[0] ? message_use_log(path) : 0;
    if (error == -EACCES && handover_take_log(path))
        lost_rights_may_hold_files = true;
    else if (error && is_first)
        message_print("HPROF_LOG: cannot write %s: %s; messages go to standard error", path,
                      message_error_text(error));
}

/* A leak check that was asked for still has to fail at exit. */
static bool stand_back_from_thread_sanitizer(void)
{
    if (settings.cpu_profile || settings.heap_profile)
        message_print("no profile of %s (pid %d): " PROGRAM_THREAD_SANITIZER_TEXT,
                      program_invocation_short_name, os_process_id());
    settings.cpu_profile = settings.heap_profile = NULL;
    leak_check_rule_out(PROGRAM_THREAD_SANITIZER_TEXT);
    if (settings_record_every_block())
        leak_check_become_exact();
    return settings_record_every_block();
}

bool from_settings_start_early(void)
{
    if (getauxval(AT_SECURE))
        return false;
    char *const *environment = find_environment() ?: (char *const[]){NULL};
    uint32_t faults = settings_load(environment);
    if ((faults || wants_profilers() || settings.log_path) && program_is_tool()) {
        run_record_start(false);
        settings = settings_defaults();
        return false;
    }
    if (settings.log_path)
        start_log(environment);
    if (faults && run_identity_should_warn(faults, environment))
        settings_complain(environment);
    set_retention();

    /* A program that HPROF_PROGRAM leaves out still fixes the paths for its descendants. */
    if (settings.cpu_profile)
        name_files(PROFILE_CPU, settings.cpu_profile, settings.cpu_use_pid, environment);
    if (settings.heap_profile)
        name_files(PROFILE_HEAP, settings.heap_profile, settings.heap_use_pid, environment);
    bool is_selected = !settings.program || program_is_among(settings.program);
    run_record_start(is_selected);
    if (!is_selected) {
        settings.cpu_profile = settings.heap_profile = NULL;
        settings.heap_check = HEAP_CHECK_UNSET;
        return false;
    }

    if (wants_profilers() && program_needs_no_library()) {
        message_print("no profile or leak check of %s (pid %d): it does not use libc",
                      program_invocation_short_name, os_process_id());
        return false;
    }
    if (program_has_thread_sanitizer())
        return stand_back_from_thread_sanitizer();
    if (settings_record_every_block())
        leak_check_track_every_block();
    else if (settings.heap_profile && settings.heap_check != HEAP_CHECK_OFF)
        heap_observer_prepare_check(CHECKING_SITES, NULL);
    if (settings.heap_profile)
        profile_start_as_named(PROFILE_HEAP);
    else if (settings.tcmalloc_sample_interval_bytes)
        heap_profiler_sample_in_memory((uint64_t)settings.tcmalloc_sample_interval_bytes);
    return wants_profilers();
}

static void on_cpu_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    if (profiles_belong_here())
        profile_start_toggle_cpu();
}

static void on_heap_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    if (profiles_belong_here())
        profiles_write(PROFILE_HEAP, "request", NULL, NULL);
}

static void claim(const char *setting, int64_t number, hidden_handler *handler)
{
    if (!actions_add_hidden((int)number, handler))
        message_print("%s=%ld has no effect while the program handles or ignores that signal",
                      setting, number);
}

/* Silence must not pass for a clean check. */
static void tell_what_cannot_be_checked(void)
{
    bool checks_at_exit = settings.heap_check > HEAP_CHECK_LOCAL ||
                          (settings.heap_profile && settings.heap_check == HEAP_CHECK_UNSET);
    if (program_has_own_malloc())
        leak_check_rule_out(PROGRAM_OWN_MALLOC_TEXT);
    else if (program_ends_past_libc() && checks_at_exit)
        message_print("no leak check of %s (pid %d) at its end: Go exits past libc. End it with "
                      "C.exit, or use hprof dump --leaks while it runs",
                      program_invocation_short_name, os_process_id());
}

void from_settings_start(void)
{
    if (!run_identity_is_first() && !settings.program && !settings_record_every_block())
        captured_stderr_start();
    tell_what_cannot_be_checked();
    if (settings.heap_profile || settings_record_every_block())
        leak_check_start();
    if (!run_identity_is_first())
        leak_check_note_descendant();
    if (settings.heap_profile && settings.heap_dump_signal)
        claim("HEAPPROFILESIGNAL", settings.heap_dump_signal, on_heap_signal);
    if (settings.cpu_profile && settings.cpu_toggle_signal)
        claim("CPUPROFILESIGNAL", settings.cpu_toggle_signal, on_cpu_signal);
    if (settings.heap_profile)
        claim_name(PROFILE_HEAP);
    bool samples_cpu =
        settings.cpu_profile && !settings.cpu_toggle_signal && profile_start_as_named(PROFILE_CPU);
    if (settings.cpu_profile)
        claim_name(PROFILE_CPU);
    if (settings.heap_profile && !samples_cpu)
        due_files_start_timer();
}

static const char *copy_into(char **space, struct text text)
{
    const char *copy = memcpy(*space, text.start, text.length);
    *space += text.length + 1;
    return copy;
}

void from_settings_apply_labels(void)
{
    static struct profile_label labels[SETTINGS_MAX_LABELS];
    char *space = settings.labels ? own_memory_map(strlen(settings.labels) + 1) : NULL;
    size_t count = 0;
    for (const char *rest = settings.labels; space && *rest && count < COUNT_OF(labels);) {
        struct text key, value;
        if (!setting_value_label(text_next_item(&rest), &key, &value))
            continue;
        labels[count].key = copy_into(&space, key);
        labels[count++].text = copy_into(&space, value);
    }
    profile_writer_set_labels(labels, count);
}

/* hprof run says it itself, and a heap profiler with HEAPCHECK=off prints nothing at all. */
bool from_settings_announces_files(void)
{
    return run_identity_is_first() && !settings.run_folder &&
           (settings.cpu_profile ||
            (settings.heap_profile && settings.heap_check != HEAP_CHECK_OFF));
}
