/* Turns offsets in ELF files into functions, inlined frames, files and lines. Reads local regular
 * files only. Call from one thread; it starts and joins threads of its own. */
#pragma once

#include "report/symbolize/query.h"

struct symbolizer;

struct symbolizer *symbolizer_new(const struct symbolizer_options *options);

/* Answers all queries of one module, in any order. Each call reads the module anew, so batch them.
 * Answers live until symbolizer_free. Returns false if the binary is missing or is another build.
 */
bool symbolizer_resolve(struct symbolizer *symbolizer, const struct symbolizer_module *module,
                        struct symbolizer_query *queries, size_t count);

/* Says on stderr which modules lacked names or did not match, and what to install or pass. */
void symbolizer_print_advice(struct symbolizer *symbolizer);

void symbolizer_free(struct symbolizer *symbolizer);
