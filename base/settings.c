#include "base/settings.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/own_memory.h"
#include "base/setting_value.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NAME_BYTES = 64, COMPLAINT_BYTES = 512, MAX_EXIT_STATUS = 255, MAX_HZ = 10000 };

enum kind {
    TEXT,
    LABELS,
    FLAG,
    PRESENCE,
    COUNT,
    SIZE,
    SECONDS,
    RATE,
    SIGNAL,
    CHECK_MODE,
    INERT,
    INTERNAL
};

/* It holds no pointers, which every process would have to relocate. */
struct setting {
    char name[48];
    enum kind kind;
    size_t offset;
    int64_t min, max; /* of a COUNT or SIZE; a max of 0 is no limit */
    char reason[80];  /* why an INERT one has no effect */
};

#define FIELD(field) .offset = offsetof(struct settings, field)

#define NO_TUNING "hprof's allocator has no such control"

/* A test compares the names with docs/settings.md. */
static const struct setting table[] = {
    {"CPUPROFILE", TEXT, FIELD(cpu_profile)},
    {"CPUPROFILE_FREQUENCY", COUNT, FIELD(cpu_frequency_hz), .min = 1, .max = MAX_HZ},
    {"CPUPROFILE_REALTIME", PRESENCE, FIELD(cpu_realtime)},
    {"CPUPROFILE_PER_THREAD_TIMERS", PRESENCE, FIELD(cpu_per_thread_timers)},
    {"CPUPROFILE_TIMER_SIGNAL", INERT, .reason = "the timers use a signal that no program sees"},
    {"CPUPROFILESIGNAL", SIGNAL, FIELD(cpu_toggle_signal)},
    {"CPUPROFILE_USE_PID", FLAG, FIELD(cpu_use_pid)},

    {"HEAPPROFILE", TEXT, FIELD(heap_profile)},
    {"HEAP_PROFILE_SAMPLE_INTERVAL", SIZE, FIELD(heap_sample_interval_bytes), .min = 1},
    {"HEAP_PROFILE_ALLOCATION_INTERVAL", SIZE, FIELD(heap_allocation_interval_bytes)},
    {"HEAP_PROFILE_DEALLOCATION_INTERVAL", SIZE, FIELD(heap_deallocation_interval_bytes)},
    {"HEAP_PROFILE_INUSE_INTERVAL", SIZE, FIELD(heap_inuse_interval_bytes)},
    {"HEAP_PROFILE_TIME_INTERVAL", SECONDS, FIELD(heap_time_interval_ns)},
    {"HEAPPROFILESIGNAL", SIGNAL, FIELD(heap_dump_signal)},
    {"HEAP_PROFILE_CLEANUP", FLAG, FIELD(heap_cleanup)},
    {"HEAPPROFILE_USE_PID", FLAG, FIELD(heap_use_pid)},
    {"HEAP_PROFILE_MMAP", FLAG, FIELD(heap_mmap)},
    {"HEAP_PROFILE_ONLY_MMAP", FLAG, FIELD(heap_only_mmap)},
    {"HEAP_PROFILE_MMAP_LOG", FLAG, FIELD(heap_mmap_log)},
    {"HEAP_PROFILE_HOLDERS_AT_EXIT", FLAG, FIELD(holders_at_exit)},
    {"HEAP_PROFILE_HOLDERS_AT_PEAK", FLAG, FIELD(holders_at_peak)},

    {"HEAPCHECK", CHECK_MODE, FIELD(heap_check)},
    {"HEAP_CHECK_SUPPRESSIONS", TEXT, FIELD(leak_suppressions)},
    {"HEAP_CHECK_EXIT_STATUS", COUNT, FIELD(leak_exit_status), .max = MAX_EXIT_STATUS},
    {"HEAP_CHECK_MAX_LEAKS", COUNT, FIELD(leak_max_stacks)},
    {"HEAP_CHECK_MAX_POINTER_OFFSET", SIZE, FIELD(leak_max_pointer_offset_bytes), .min = -1},
    {"HEAP_CHECK_POINTER_SOURCE_ALIGNMENT", COUNT, FIELD(leak_pointer_alignment_bytes), .min = 1,
     .max = sizeof(void *)},
    {"HEAP_CHECK_IGNORE_GLOBAL_LIVE", FLAG, FIELD(leak_globals_are_roots)},
    {"HEAP_CHECK_IGNORE_THREAD_LIVE", FLAG, FIELD(leak_threads_are_roots)},
    {"HEAP_CHECK_IDENTIFY_LEAKS", FLAG, FIELD(leak_prints_addresses)},
    {"HEAP_CHECK_SHOW_CONTENTS", FLAG, FIELD(leak_prints_contents)},
    {"HEAP_CHECK_AFTER_DESTRUCTORS", INERT, .reason = "the check always follows the destructors"},
    {"HEAP_CHECK_TEST_POINTER_ALIGNMENT", INERT,
     .reason = "set HEAP_CHECK_POINTER_SOURCE_ALIGNMENT=1 to find unaligned pointers"},
    {"HEAP_CHECK_RUN_UNDER_GDB", INERT, .reason = "a debugger does not turn the check off"},
    {"HEAP_CHECK_DUMP_DIRECTORY", INERT, .reason = "set HEAPPROFILE to get the leaks in a file"},
    {"PPROF_PATH", TEXT, FIELD(leak_tool_path)},

    {"HPROF_PROGRAM", TEXT, FIELD(program)},
    {"HPROF_INTERVAL", SECONDS, FIELD(continuous_interval_ns)},
    {"HPROF_KEEP", COUNT, FIELD(continuous_files_kept), .min = 1},
    {"HPROF_LABELS", LABELS, FIELD(labels)},
    {"HPROF_HUGE_PAGES", FLAG, FIELD(huge_pages)},
    {"HPROF_REQUESTS", FLAG, FIELD(takes_requests)},
    {"HPROF_KEEP_RUNS", COUNT, FIELD(earlier_runs_kept), .min = 1},
    {"HPROF_LOG", TEXT, FIELD(log_path)},
    {"HPROF_RUN_FOLDER", TEXT, FIELD(run_folder)},
    {"HPROF_RUN_OUTPUT", INTERNAL, .offset = 0},
    {"HPROF_WARNED", INTERNAL, .offset = 0},
    {"HPROF_CPU_OWNER", INTERNAL, .offset = 0},
    {"HPROF_HEAP_OWNER", INTERNAL, .offset = 0},
    {"HPROF_LOG_OWNER", INTERNAL, .offset = 0},

    {"TCMALLOC_RELEASE_RATE", RATE, FIELD(release_rate)},
    {"TCMALLOC_AGGRESSIVE_DECOMMIT", FLAG, FIELD(aggressive_decommit)},
    {"TCMALLOC_DISABLE_MEMORY_RELEASE", FLAG, FIELD(disable_memory_release)},
    {"TCMALLOC_SAMPLE_PARAMETER", SIZE, FIELD(tcmalloc_sample_interval_bytes)},
    {"TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES", INERT, .reason = "thread caches size themselves"},
    {"TCMALLOC_HEAP_LIMIT_MB", INERT, .reason = "limit the heap with ulimit -d or a cgroup"},
    {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD", INERT,
     .reason = "set HEAPPROFILE to see large allocations"},
    {"TCMALLOC_STACKTRACE_METHOD", INERT, .reason = "hprof has one way to capture stacks"},
    {"TCMALLOC_SKIP_SBRK", INERT, .reason = "all memory comes from mmap"},
    {"TCMALLOC_SKIP_MMAP", INERT, .reason = "all memory comes from mmap"},
    {"TCMALLOC_TRANSFER_NUM_OBJ", INERT, .reason = NO_TUNING},
    {"TCMALLOC_MEMFS_MALLOC_PATH", INERT, .reason = NO_TUNING},
    {"TCMALLOC_MEMFS_LIMIT_MB", INERT, .reason = NO_TUNING},
    {"TCMALLOC_MEMFS_ABORT_ON_FAIL", INERT, .reason = NO_TUNING},
    {"TCMALLOC_MEMFS_IGNORE_MMAP_FAIL", INERT, .reason = NO_TUNING},
    {"TCMALLOC_MEMFS_MAP_PRIVATE", INERT, .reason = NO_TUNING},
    {"TCMALLOC_MEMFS_DISABLE_FALLBACK", INERT, .reason = NO_TUNING},
    {"MALLOCSTATS", INERT, .reason = "call malloc_stats() for the allocator's figures"},
};

#define DEFAULTS                                                                              \
    {                                                                                         \
        .cpu_frequency_hz = 100, .cpu_per_thread_timers = true,                               \
        .heap_sample_interval_bytes = SETTING_UNSET,                                          \
        .heap_allocation_interval_bytes = SETTING_UNSET,                                      \
        .heap_inuse_interval_bytes = SETTING_UNSET, .heap_cleanup = true, .huge_pages = true, \
        .leak_exit_status = 1, .leak_max_stacks = 20,                                         \
        .leak_max_pointer_offset_bytes = SETTING_UNSET,                                       \
        .leak_pointer_alignment_bytes = sizeof(void *), .leak_globals_are_roots = true,       \
        .leak_threads_are_roots = true, .continuous_files_kept = 60, .takes_requests = true,  \
        .earlier_runs_kept = 5, .release_rate = 1,                                            \
    }

struct settings settings = DEFAULTS;

struct settings settings_defaults(void)
{
    return (struct settings)DEFAULTS;
}

static const struct named_value check_modes[] = {
    {"off", HEAP_CHECK_OFF},
    {"local", HEAP_CHECK_LOCAL},
    {"minimal", HEAP_CHECK_MINIMAL},
    {"normal", HEAP_CHECK_NORMAL},
    {"strict", HEAP_CHECK_NORMAL},
    {"as-is", HEAP_CHECK_NORMAL},
    {"draconian", HEAP_CHECK_DRACONIAN},
    {NULL, 0},
};

static const char *const expected[] = {
    [LABELS] = "up to 16 pairs, such as service=shop,region=eu",
    [FLAG] = "1 or 0",
    [COUNT] = "a whole number",
    [SIZE] = "a size in bytes, such as 4096, 512k or 1M",
    [SECONDS] = "a time in seconds, such as 30, 500ms or 5m",
    [RATE] = "a number such as 0 or 1.5",
    [SIGNAL] = "a signal that can be caught and is no fault, such as 12 or USR2",
    [CHECK_MODE] = "normal, strict, minimal, draconian, as-is, local or off",
};

static bool parse_number(const struct setting *setting, struct text value, int64_t *number)
{
    switch (setting->kind) {
    case SECONDS:
        return setting_value_duration_ns(value, number);
    case SIGNAL:
        return setting_value_signal(value, number);
    case SIZE:
        return setting_value_size(value, number);
    default:
        return setting_value_count(value, number);
    }
}

static bool are_labels(const char *list)
{
    size_t count = 0;
    while (*list) {
        struct text item = text_next_item(&list), key, value;
        if (item.length &&
            (!setting_value_label(item, &key, &value) || ++count > SETTINGS_MAX_LABELS))
            return false;
    }
    return true;
}

static bool store(const struct setting *setting, struct text value, void *field)
{
    int64_t number = 0;
    bool flag = true;
    switch (setting->kind) {
    case TEXT:
    case LABELS:
        if (setting->kind == LABELS && !are_labels(value.start))
            return false;
        *(const char **)field = value.start;
        return true;
    case PRESENCE:
        setting_value_flag(value, &flag);
        *(bool *)field = flag;
        return true;
    case FLAG:
        return setting_value_flag(value, field);
    case RATE:
        return setting_value_decimal(value, field);
    case CHECK_MODE:
        if (setting_value_flag(value, &flag))
            number = flag ? HEAP_CHECK_NORMAL : HEAP_CHECK_OFF;
        else if (!setting_value_choice(value, check_modes, &number))
            return false;
        *(enum heap_check_mode *)field = (enum heap_check_mode)number;
        return true;
    default:
        if (!parse_number(setting, value, &number) || number < setting->min ||
            (setting->max && number > setting->max))
            return false;
        *(int64_t *)field = number;
        return true;
    }
}

/* The count of insertions, deletions, replacements and swaps, without regard to letter case. Once
 * that is sure to pass the limit, any number above it. */
static size_t edit_distance(struct text name, const char *known, size_t limit)
{
    size_t length = strlen(known);
    uint8_t rows[3][MAX_NAME_BYTES + 1];
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = (uint8_t)j;
    for (size_t i = 1; i <= name.length; i++) {
        uint8_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        char letter = ascii_upper(name.start[i - 1]);
        size_t lowest = row[0] = (uint8_t)i;
        for (size_t j = 1; j <= length; j++) {
            size_t best = size_min(size_min(above[j], row[j - 1]) + 1,
                                   above[j - 1] + (letter != known[j - 1]));
            if (i > 1 && j > 1 && letter == known[j - 2] &&
                ascii_upper(name.start[i - 2]) == known[j - 1])
                best = size_min(best, two_above[j - 2] + 1);
            row[j] = (uint8_t)best;
            lowest = size_min(lowest, best);
        }
        if (lowest > limit)
            return lowest;
    }
    return rows[name.length % 3][length];
}

/* One bit for each letter, whatever its case. */
static uint32_t first_letters(const char *text, size_t count)
{
    enum { LETTER_MASK = 31 };
    uint32_t letters = 0;
    for (size_t i = 0; i < count && text[i] && text[i] != '='; i++)
        letters |= UINT32_C(1) << (text[i] & LETTER_MASK);
    return letters;
}

/* Every process runs this on its whole environment, so it must be quick. A name of ours with a slip
 * in it still has all but one of its stem's letters near its start, and one of its first two in
 * place. */
static bool may_be_ours(const char *entry)
{
    static const char stems[][sizeof "CPUPROFI"] = {"CPUPROFI", "HEAPPROF", "HEAP_PRO", "HEAPCHEC",
                                                    "HPROF_",   "TCMALLOC", "PPROF_PA", "MALLOCST"};
    uint32_t letters = first_letters(entry, sizeof stems[0] + 1);
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        uint32_t stem = 0;
#pragma GCC unroll 8
        for (size_t j = 0; j < sizeof stems[0] - 1; j++)
            stem |= first_letters(&stems[i][j], 1);
        uint32_t lacking = stem & ~letters;
        if (!(lacking & (lacking - 1)) && (first_letters(entry, 2) & first_letters(stems[i], 2)))
            return true;
    }
    return false;
}

static const struct setting *find_exact(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (!strncmp(table[i].name, name.start, name.length) && !table[i].name[name.length])
            return &table[i];
    }
    return NULL;
}

/* Short names allow one slip only: HEADCHECKS is somebody else's, not a misspelt HEAPCHECK. */
static size_t slips_allowed(size_t length)
{
    enum { LETTERS_PER_SLIP = 7, MAX_SLIPS = 3 };
    return size_min(length / LETTERS_PER_SLIP, MAX_SLIPS);
}

static const struct setting *find_near(struct text name)
{
    const struct setting *nearest = NULL;
    uint32_t letters = first_letters(name.start, name.length);
    size_t nearest_distance = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(table) && name.length <= MAX_NAME_BYTES; i++) {
        size_t length = strlen(table[i].name), allowed = slips_allowed(length);
        if (table[i].kind == INTERNAL || name.length + allowed < length ||
            name.length > length + allowed)
            continue;
        uint32_t known = first_letters(table[i].name, length);
        if ((size_t)__builtin_popcount(letters & ~known) > allowed ||
            (size_t)__builtin_popcount(known & ~letters) > allowed)
            continue;
        size_t distance = edit_distance(name, table[i].name, allowed);
        if (distance <= allowed && distance < nearest_distance) {
            nearest = &table[i];
            nearest_distance = distance;
        }
    }
    return nearest;
}

/* A long name that was cut short, as CPUPROFILE_FREQ, or given another ending, as
 * HEAP_PROFILE_SAMPLE_RATE. */
static const struct setting *find_completion(struct text name)
{
    size_t stem_length = size_min(name.length, strlen("HEAP_PROFILE_INUSE"));
    for (size_t i = 0; i < COUNT_OF(table) && name.length > strlen("HEAP_PROFILE_"); i++) {
        if (!strncmp(table[i].name, name.start, stem_length))
            return &table[i];
    }
    return NULL;
}

static bool check_unknown(struct text name, char *complaint, size_t capacity)
{
    const struct setting *meant = find_near(name);
    if (!meant)
        meant = find_completion(name);
    if (meant)
        snprintf(complaint, capacity, "%.*s is not a setting; did you mean %s?", (int)name.length,
                 name.start, meant->name);
    return !meant;
}

static void describe_bad_value(const struct setting *setting, struct text value, char *complaint,
                               size_t capacity)
{
    enum { SHOWN_BYTES = 80 };
    char range[MAX_NAME_BYTES] = "";
    if (setting->max)
        snprintf(range, sizeof range, " from %ld to %ld", setting->min, setting->max);
    else if (setting->min > 0)
        snprintf(range, sizeof range, ", at least %ld", setting->min);
    snprintf(complaint, capacity, "%s=%.*s is ignored: the value must be %s%s", setting->name,
             (int)size_min(value.length, SHOWN_BYTES), value.start, expected[setting->kind], range);
}

bool settings_parse(struct settings *into, const char *entry, char *complaint, size_t capacity)
{
    const char *equals = may_be_ours(entry) ? strchr(entry, '=') : NULL;
    if (!equals)
        return true;
    struct text name = {entry, (size_t)(equals - entry)};
    const struct setting *setting = find_exact(name);
    if (!setting)
        return check_unknown(name, complaint, capacity);

    struct text value = text_trim((struct text){equals + 1, strlen(equals + 1)});
    /* As in gperftools, an empty flag is true. */
    bool unset = !value.length && setting->kind != FLAG && setting->kind != PRESENCE;
    if (unset || setting->kind == INTERNAL)
        return true;
    if (setting->kind == INERT) {
        snprintf(complaint, capacity, "%s has no effect here: %s", setting->name, setting->reason);
        return false;
    }
    if (store(setting, value, (char *)into + setting->offset))
        return true;
    describe_bad_value(setting, value, complaint, capacity);
    return false;
}

static void copy_text(const char **field)
{
    struct text value = text_trim((struct text){*field, strlen(*field)});
    char *copy = own_memory_map(value.length + 1);
    if (copy)
        *field = memcpy(copy, value.start, value.length);
}

uint32_t settings_load(char *const *environment)
{
    uint32_t faults = 0;
    for (; environment && *environment; environment++) {
        if (!settings_parse(&settings, *environment, NULL, 0))
            faults += text_hash(*environment) | 1;
    }
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const char **field = (const char **)((char *)&settings + table[i].offset);
        if ((table[i].kind == TEXT || table[i].kind == LABELS) && *field)
            copy_text(field);
    }
    return faults;
}

void settings_complain(char *const *environment)
{
    struct settings unused = DEFAULTS;
    char complaint[COMPLAINT_BYTES];
    for (; environment && *environment; environment++) {
        if (!settings_parse(&unused, *environment, complaint, sizeof complaint))
            message_print("%s", complaint);
    }
}
