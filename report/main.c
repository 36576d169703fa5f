/* The hprof command: a subcommand, or the pipeline from profiles to a report. */
#include "base/compiler.h"
#include "base/frame_protocol.h"
#include "base/holders_protocol.h"
#include "report/cli/flags.h"
#include "report/cli/parse.h"
#include "report/commands/ask.h"
#include "report/commands/export.h"
#include "report/commands/holders.h"
#include "report/commands/run.h"
#include "report/commands/symbolize.h"
#include "report/print/print.h"
#include "report/threshold.h"

#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", command_run},
    {"dump", command_dump},
    {"start", command_start},
    {"stop", command_stop},
    {"trim", command_trim},
    {"export", command_export},
    {"holders", command_holders},
    /* For the library. */
    {FRAME_PROTOCOL_OPTION, command_symbolize},
    {HOLDERS_CONVERT_OPTION, command_convert_holders},
};

static enum exit_status run_report(const struct options *options, struct error *error)
{
    if (options->help) {
        flags_print_help(stdout);
        return STATUS_OK;
    }
    if (options->version) {
        puts("hprof " HPROF_VERSION);
        return STATUS_OK;
    }
    struct report report;
    enum exit_status status = STATUS_FAILED;
    if (report_prepare(&report, options, error) && threshold_fits(&report, error) &&
        report_print(&report, error))
        status = threshold_passes(&report) ? STATUS_OK : STATUS_OVER_THRESHOLD;
    report_free(&report);
    return status;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);

    struct options options;
    struct error error;
    enum exit_status status =
        options_parse(&options, argc, argv, &error) ? run_report(&options, &error) : STATUS_FAILED;
    if (status == STATUS_FAILED)
        notice("%s", error.message);
    options_free(&options);
    return status;
}
