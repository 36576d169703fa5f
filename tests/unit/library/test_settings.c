#include "base/numbers.h"
#include "base/settings.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>

static char complaint[512];

static struct settings accepted(const char *entry)
{
    struct settings parsed = settings_defaults();
    cr_assert(settings_parse(&parsed, entry, complaint, sizeof complaint), "%s", complaint);
    return parsed;
}

static struct settings refused(const char *entry, const char *cause)
{
    struct settings parsed = settings_defaults();
    cr_assert_not(settings_parse(&parsed, entry, complaint, sizeof complaint), "%s", entry);
    cr_assert(strstr(complaint, cause), "%s", complaint);
    return parsed;
}

Test(settings, sizes_take_suffixes_in_either_case)
{
    cr_assert_eq(accepted("HEAP_PROFILE_SAMPLE_INTERVAL=512k").heap_sample_interval_bytes,
                 512 * KIB);
    cr_assert_eq(accepted("HEAP_PROFILE_INUSE_INTERVAL= 1.5 MiB\r").heap_inuse_interval_bytes,
                 1536 * KIB);
    cr_assert_eq(accepted("HEAP_PROFILE_INUSE_INTERVAL=8g").heap_inuse_interval_bytes, 8 * GIB);
    cr_assert_eq(accepted("HEAP_PROFILE_INUSE_INTERVAL=2Gi").heap_inuse_interval_bytes, 2 * GIB);
    cr_assert_gt(
        accepted("HEAP_PROFILE_INUSE_INTERVAL=9223372036854775807").heap_inuse_interval_bytes,
        (int64_t)(GIB * GIB));
    cr_assert_eq(accepted("HEAP_PROFILE_INUSE_INTERVAL=0").heap_inuse_interval_bytes, 0);
}

Test(settings, times_signals_flags_and_modes_are_read_as_people_write_them)
{
    cr_assert_eq(accepted("HPROF_INTERVAL=2m").continuous_interval_ns, 120 * NS_PER_SECOND);
    cr_assert_eq(accepted("HPROF_INTERVAL=0.25").continuous_interval_ns, 250 * NS_PER_MS);
    cr_assert_eq(accepted("CPUPROFILESIGNAL=sigusr2").cpu_toggle_signal, SIGUSR2);
    cr_assert_eq(accepted("CPUPROFILESIGNAL=64").cpu_toggle_signal, 64);
    cr_assert_eq(accepted("HEAPCHECK=Strict ").heap_check, HEAP_CHECK_NORMAL);
    cr_assert_eq(accepted("HEAPCHECK=").heap_check, HEAP_CHECK_UNSET);
    cr_assert(accepted("CPUPROFILE_USE_PID=").cpu_use_pid);
    cr_assert(accepted("CPUPROFILE_REALTIME=anything").cpu_realtime);
    cr_assert_not(accepted("HEAP_PROFILE_CLEANUP=No").heap_cleanup);
}

Test(settings, bad_value_names_its_variable_and_leaves_the_default)
{
    static const char *const entries[] = {
        "CPUPROFILE_FREQUENCY=0",  "CPUPROFILE_FREQUENCY=-5",  "CPUPROFILE_FREQUENCY=10001",
        "CPUPROFILE_FREQUENCY=1x", "CPUPROFILE_FREQUENCY=2.5", "CPUPROFILE_FREQUENCY=.",
    };
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        cr_assert_eq(refused(entries[i], entries[i]).cpu_frequency_hz, 100);
    refused("HEAP_PROFILE_INUSE_INTERVAL=99999999999999999999999", "a size in bytes");
    refused("CPUPROFILE_FREQUENCY=1.000", "a whole number");
    refused("HEAP_PROFILE_SAMPLE_INTERVAL=524.288", "a size in bytes");
    refused("HEAP_PROFILE_INUSE_INTERVAL=0.5", "a size in bytes");
    refused("HEAPPROFILESIGNAL=SEGV", "no fault");
    refused("HEAPPROFILESIGNAL=KILL", "can be caught");
    refused("HEAPPROFILESIGNAL=32", "can be caught");
    refused("HPROF_LABELS=service", "pairs");
}

Test(settings, near_miss_names_the_variable_meant)
{
    refused("cpuprofile=x", "mean CPUPROFILE?");
    refused("CPU_PROFILE=x", "mean CPUPROFILE?");
    refused("PCUPROFILE=x", "mean CPUPROFILE?");
    refused("HEAP_CHECK=normal", "mean HEAPCHECK?");
    refused("EAPPROFILE=x", "mean HEAPPROFILE?");
    refused("HEAP_PROFILE_SAMPLE_RATE=1", "mean HEAP_PROFILE_SAMPLE_INTERVAL?");
    refused("CPUPROFILE_FREQ=1", "mean CPUPROFILE_FREQUENCY?");
    refused("HEAPPROFILE_SAMPLE_INTERVAL=1", "mean HEAP_PROFILE_SAMPLE_INTERVAL?");
}

Test(settings, other_programs_variables_are_left_alone)
{
    static const char *const entries[] = {
        "HEALTHCHECK=1", "MALLOC_CHECK_=3", "PROFILE=dev", "HEAP=1g", "USERPROFILE=x",
        "GPU_PROFILE=1", "HPROF_BUILD=x",   "=",           "HEAP"};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        accepted(entries[i]);
}
