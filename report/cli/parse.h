/* From the command line to options, by the table of flags. */
#pragma once

#include "report/cli/options.h"

/* Under the names pprof and google-pprof, argv[0] selects the Perl tool's dialect. The options
 * point into argv. Free them whatever the result. */
bool options_parse(struct options *options, int argc, char **argv, struct error *error);
void options_free(struct options *options);
