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
#include "process/profiles.h"
#include "process/program.h"
#include "process/run_record.h"
#include "process/signals/hidden_handlers.h"
#include "profile/output_file.h"
#include "profile/output_name.h"
#include "profile/writer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

extern char **__libc_stack_end;

/* Until libc sets `environ`, it is where the kernel put it: after argc and the arguments. */
static char *const *find_environment(void)
{
    if (environ)
        return environ;
    char **word = __libc_stack_end + 1;
    while (*word)
        word++;
    return word + 1;
}

static void set_retention(void)
{
    if (settings.aggressive_decommit && !settings.disable_memory_release)
        malloc_set_retention(RETAIN_NOTHING);
    else if (settings.disable_memory_release || settings.release_rate == 0)
        malloc_set_retention(RETAIN_ALL);
}

/* The profiler runs even so, as the program may yet create the folder. */
static void check_writable(const char *path, bool is_first)
{
    if (is_first)
        output_file_check(path);
    else
        output_file_check_quietly(path);
}

static void name_cpu_profile(char *const *environment)
{
    struct profile_name *name = profiles_name(PROFILE_CPU);
    bool is_first = run_identity_name_files(name, NOTE_CPU_OWNER, settings.cpu_profile,
                                            settings.cpu_use_pid, environment);
    if (name->own[0])
        check_writable(name->own, is_first);
}

/* Returns whether there may be dumps of this name to go on from. */
static bool name_heap_dumps(char *const *environment)
{
    struct profile_name *name = profiles_name(PROFILE_HEAP);
    bool is_first = run_identity_name_files(name, NOTE_HEAP_OWNER, settings.heap_profile,
                                            settings.heap_use_pid, environment);
    if (!name->own[0])
        return false;
    char first_dump[PATH_MAX];
    output_name_numbered(first_dump, name->own, 1, HEAP_SUFFIX);
    check_writable(first_dump, is_first);
    if (is_first && settings.heap_cleanup) {
        output_name_remove_old_dumps(name->own);
        return false;
    }
    /* Thousands of children must not each list a folder of thousands of files. */
    return is_first || settings.continuous_interval_ns ||
           !OS_CALL(SYS_faccessat, AT_FDCWD, first_dump, F_OK);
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
    if (error && is_first)
        message_print("HPROF_LOG: cannot write %s: %s; messages go to standard error", path,
                      message_error_text(error));
}

bool from_settings_start_early(void)
{
    if (getauxval(AT_SECURE))
        return false;
    char *const *environment = find_environment();
    uint32_t faults = settings_load(environment);
    if ((faults || wants_profilers() || settings.log_path) && program_is_tool()) {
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
        name_cpu_profile(environment);
    bool may_have_dumps = settings.heap_profile && name_heap_dumps(environment);
    bool is_selected = !settings.program || program_is_among(settings.program);
    run_record_start(is_selected);
    if (!is_selected) {
        settings.cpu_profile = settings.heap_profile = NULL;
        settings.heap_check = HEAP_CHECK_UNSET;
        return false;
    }

    if (settings_record_every_block())
        leak_check_track_every_block();
    else if (settings.heap_profile && settings.heap_check != HEAP_CHECK_OFF)
        heap_observer_prepare_check(CHECKING_SITES, NULL);
    if (settings.heap_profile)
        profiles_start_heap(may_have_dumps);
    else if (settings.tcmalloc_sample_interval_bytes)
        heap_profiler_sample_in_memory((uint64_t)settings.tcmalloc_sample_interval_bytes);
    return wants_profilers();
}

static void on_cpu_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    if (profiles_belong_here())
        profiles_toggle_cpu();
}

static void on_heap_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    if (profiles_belong_here())
        profiles_write(PROFILE_HEAP, "request", NULL, NULL);
}

static void claim(const char *setting, int64_t number, hidden_handler *handler)
{
    if (!hidden_handler_install((int)number, handler))
        message_print("%s=%ld has no effect while the program handles or ignores that signal",
                      setting, number);
}

void from_settings_start(void)
{
    if (settings.heap_profile || settings_record_every_block())
        leak_check_start();
    if (settings.heap_profile && settings.heap_dump_signal)
        claim("HEAPPROFILESIGNAL", settings.heap_dump_signal, on_heap_signal);
    if (settings.cpu_profile && settings.cpu_toggle_signal && cpu_profile_prepare())
        claim("CPUPROFILESIGNAL", settings.cpu_toggle_signal, on_cpu_signal);
    if (settings.cpu_profile && !settings.cpu_toggle_signal && profiles_start_cpu(NULL))
        profiles_replace_stale_cpu_file();
    else if (settings.heap_profile)
        profiles_start_checkpoint_timer();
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
