/* Reads the library's pointer graph, as base/holders_protocol.h describes it, into paths. */
#pragma once

#include "report/holders/paths.h"
#include "report/symbolize/query.h"
#include "report/util/error.h"

#include <sys/types.h>

struct holders {
    struct paths paths;
    char *command, *reason;
    int64_t process_id, time_ns;
};

struct graph_source {
    ssize_t (*read)(void *context, void *buffer, size_t bytes);
    void *context;
};

/* Free the holders in either case. */
bool holders_read(struct holders *holders, struct graph_source source,
                  const struct symbolizer_options *options, struct error *error);
void holders_free(struct holders *holders);
