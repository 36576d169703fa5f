/* Reads the library's pointer graph, as base/holders_protocol.h describes it, into paths. */
#pragma once

#include "report/holders/paths.h"
#include "report/symbolize/query.h"
#include "report/util/error.h"

struct holders {
    struct paths paths;
    char *command, *reason;
    int64_t process_id, time_ns;
};

/* Reads from the descriptor's position. With `consumes`, what has been read is dropped from the
 * file, to spare its memory. Free the holders in either case. */
bool holders_read(struct holders *holders, int descriptor, bool consumes,
                  const struct symbolizer_options *options, struct error *error);
void holders_free(struct holders *holders);
