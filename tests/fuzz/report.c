/* The tool from a profile to a printed report. It opens no file that the profile names. */
#include "fuzz.h"

#include "base/compiler.h"
#include "report/cli/parse.h"
#include "report/print/print.h"
#include "report/read/read.h"

enum { MAX_FLAGS = 3, MAX_WORDS = MAX_FLAGS + 6 };

/* A last flag of --base or --diff_base takes the input a second time. */
static char *const reports[][MAX_FLAGS] = {
    {"--text", "--stacks"},
    {"--text", "--lines", "--charge_callers"},
    {"--text", "--normalize", "--diff_base"},
    {"--tree", "--addresses", "--base"},
    {"--tree", "--hide=a", "--prune_from=e"},
    {"--leaks"},
    {"--tags"},
    {"--comments"},
    {"--raw"},
    {"--collapsed", "--noinlines"},
    {"--callgrind"},
    {"--proto"},
    {"--html"},
    {"--dot"},
};

static void print_report(char *const flags[MAX_FLAGS], char *path)
{
    char *words[MAX_WORDS] = {"hprof", "--symbolize=none", "--output=/dev/null", path};
    int count = 0;
    while (words[count])
        count++;
    for (size_t i = 0; i < MAX_FLAGS && flags[i]; i++)
        words[count++] = flags[i];
    if (strstr(words[count - 1], "base"))
        words[count++] = path;

    struct options options;
    struct report report;
    struct error error;
    REQUIRE(options_parse(&options, count, words, &error));
    if (report_prepare(&report, &options, &error))
        report_print(&report, &error);
    report_free(&report);
    options_free(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct profile *profile = profile_read_bytes(data, size, &error);
    if (!profile)
        return 0;
    profile_free(profile);
    char *path = fuzz_file(data, size);
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        print_report(reports[i], path);
    return 0;
}
