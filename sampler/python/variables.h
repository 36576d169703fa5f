/* Lists the variables of Python 3.11 and later, in a process that stands still. The reader must
 * check pages. Safe in signal handlers, given a side stack's room. */
#pragma once

#include "sampler/python/reader.h"

enum python_variable_kind {
    PYTHON_GLOBALS, /* the block that has a module's; its name is the module's */
    PYTHON_GLOBAL,
    PYTHON_LOCAL,
};

struct python_variable {
    enum python_variable_kind kind;
    const char *name;     /* as app.cache, or main.<locals>.rows */
    uintptr_t start, end; /* of the pointers that are its own */
};

typedef void python_variable_visitor(const struct python_variable *variable, void *context);

/* Does nothing unless the block is a module. */
void python_each_global(struct python_reader *reader, uintptr_t block, size_t bytes,
                        python_variable_visitor *visit, void *context);

/* Of the functions that the main interpreter's threads are running, outermost first, since a callee
 * mostly borrows. */
void python_each_local(struct python_reader *reader, python_variable_visitor *visit, void *context);
