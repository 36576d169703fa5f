/* Goes through the calling thread's Python frames, innermost first. It only reads, and needs no
 * GIL: a thread's frames change only when that thread runs them. Safe in signal handlers.
 *
 * One call of the interpreter loop runs one or more frames, and leaves a marker on the C stack. The
 * chain gives those frames and then the marker's address, which places them among the C frames. */
#pragma once

#include "sampler/python/reader.h"

struct python_chain {
    struct python_reader *reader;
    uintptr_t frame;  /* the next one, or 0 */
    uintptr_t cframe; /* the marker of the call that runs it, up to 3.11 */
    uintptr_t code;   /* of the last frame; known to be code */
    bool marker_is_next;
};

enum python_link_kind {
    PYTHON_LINK_FRAME,
    PYTHON_LINK_UNSTARTED_FRAME, /* tracebacks leave these out too */
    PYTHON_LINK_MARKER,
    PYTHON_LINK_END,
    PYTHON_LINK_BROKEN,
};

struct python_link {
    enum python_link_kind kind;
    uintptr_t address;    /* of a frame's code object, or of the marker */
    intptr_t instruction; /* of a frame; -1 before the first */
};

/* False if the thread has no frames, or the interpreter is shutting down. */
bool python_chain_begin(struct python_chain *chain, struct python_reader *reader);

/* Junk can make a circle, so callers bound their steps. */
struct python_link python_chain_next(struct python_chain *chain);
