/* Walks the heap breadth first and writes its pointer graph, so that each block's first pointer
 * lies on a shortest path from the best root. Only in a visit of the stopped heap. */
#pragma once

#include "heapdump/holders/stream.h"
#include "heapdump/scan/roots.h"

/* Writes all records between the process's and the end. Returns 0 or -errno. */
int holders_graph_write(const struct root_sources *sources, struct holders_stream *stream);
