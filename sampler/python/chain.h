/* Goes through the calling thread's Python frames, innermost first. It only reads, and needs no
 * GIL: a thread's frames change only when that thread runs them. Safe in signal handlers.
 *
 * One call of the interpreter loop runs one or more frames, and leaves a marker on the C stack. The
 * chain gives those frames and then the marker's address, which places them among the C frames.
 * All is inline, so that a reader which trusts its pointers pays for no checks. */
#pragma once

#include "sampler/python/reader.h"

#include <pthread.h>

struct python_chain {
    struct python_reader *reader;
    const struct python_layout *layout;
    uintptr_t thread; /* its state */
    uintptr_t frame;  /* the next one, or 0 */
    uintptr_t cframe; /* the marker of the call that runs it, up to 3.11 */
    uintptr_t code;   /* of the last frame; known to be code */
    bool marker_is_next;
};

/* Frames beyond a stack's depth are still followed, up to here, to find their marker. */
enum { PYTHON_MAX_LINKS = 2048 };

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

/* Every field that is read lies within these, in every version. */
enum { PYTHON_THREAD_BYTES = 184, PYTHON_CFRAME_BYTES = 24 };

/* The outermost CFrame has no frame. It is part of the thread's state, which shutdown may free. */
static inline bool python_is_in_thread_state(uintptr_t thread, uintptr_t cframe)
{
    return cframe - thread < PYTHON_ROOT_CFRAME_LIMIT;
}

/* The two steps of starting a chain, from a state that can be read. */
ALWAYS_INLINE void python_chain_read_state(struct python_chain *chain, struct python_reader *reader,
                                           const struct python_layout *layout, uintptr_t thread)
{
    *chain = (struct python_chain){
        .reader = reader,
        .layout = layout,
        .thread = thread,
        .frame = layout->thread_frame ? python_word(thread, layout->thread_frame) : 0,
        .cframe = layout->thread_cframe ? python_word(thread, layout->thread_cframe) : 0,
    };
}

ALWAYS_INLINE void python_chain_read_cframe(struct python_chain *chain)
{
    if (!chain->layout->thread_frame && !python_is_in_thread_state(chain->thread, chain->cframe) &&
        python_can_read(chain->reader, chain->cframe, PYTHON_CFRAME_BYTES))
        chain->frame = python_word(chain->cframe, chain->layout->cframe_frame);
}

/* False if the thread has no frames, or the interpreter is shutting down. Shutdown frees the states
 * of daemon threads while they run, but not their frames. So a word of the state is good if
 * shutdown had still not begun after it was read. */
ALWAYS_INLINE bool python_chain_begin(struct python_chain *chain, struct python_reader *reader,
                                      const struct python_layout *layout)
{
    const struct python_interpreter *interpreter = reader->interpreter;
    if (interpreter->is_finalizing())
        return false;
    uintptr_t thread = interpreter->thread_state();
    /* A thread keeps its pointer to a state that another thread has deleted. */
    if (!python_can_read(reader, thread, PYTHON_THREAD_BYTES) ||
        python_word(thread, layout->thread_id) != (uintptr_t)pthread_self())
        return false;
    python_chain_read_state(chain, reader, layout, thread);
    /* Pairs with the locks that shutdown takes between setting its flag and freeing. */
    atomic_thread_fence(memory_order_acquire);
    if (interpreter->is_finalizing())
        return false;
    python_chain_read_cframe(chain);
    return chain->frame != 0;
}

ALWAYS_INLINE struct python_link python_chain_take_cframe(struct python_chain *chain)
{
    uintptr_t marker = chain->cframe;
    if (!python_can_read(chain->reader, marker, PYTHON_CFRAME_BYTES))
        return (struct python_link){.kind = PYTHON_LINK_BROKEN};
    chain->cframe = python_word(marker, chain->layout->cframe_previous);
    chain->marker_is_next = false;
    return (struct python_link){.kind = PYTHON_LINK_MARKER, .address = marker};
}

/* Whether the next frame is the innermost of the next call outwards. */
ALWAYS_INLINE bool python_chain_ends_call(const struct python_chain *chain)
{
    const struct python_layout *layout = chain->layout;
    if (!chain->frame || !python_can_read(chain->reader, chain->cframe, PYTHON_CFRAME_BYTES))
        return true;
    uintptr_t outer = python_word(chain->cframe, layout->cframe_previous);
    return !python_is_in_thread_state(chain->thread, outer) &&
           python_can_read(chain->reader, outer, PYTHON_CFRAME_BYTES) &&
           python_word(outer, layout->cframe_frame) == chain->frame;
}

/* A generator that an exception is thrown through is in the chain, but has no call of its own. */
ALWAYS_INLINE struct python_link python_chain_read_frame(struct python_chain *chain,
                                                         uintptr_t frame)
{
    const struct python_interpreter *interpreter = chain->reader->interpreter;
    const struct python_layout *layout = chain->layout;
    uintptr_t code = python_frame_code(layout, frame);
    if (!code ||
        (chain->reader->checked_pages && code != chain->code &&
         !python_is_object(chain->reader, code, interpreter->code_type_name, layout->code_bytes)))
        return (struct python_link){.kind = PYTHON_LINK_BROKEN};
    chain->code = code;
    if (layout->marker == PYTHON_CFRAME_PER_FRAME) {
        chain->marker_is_next = python_int(frame, layout->frame_stack_depth) < 0 || !chain->frame;
        return (struct python_link){PYTHON_LINK_FRAME, code,
                                    python_int(frame, layout->frame_instruction)};
    }
    intptr_t instruction =
        (intptr_t)(python_word(frame, layout->frame_instruction) - code - layout->code_bytes) /
        PYTHON_INSTRUCTION_BYTES;
    if (chain->reader->checked_pages &&
        (instruction < -1 || instruction > (intptr_t)python_word(code, PYTHON_OBJECT_LENGTH)))
        return (struct python_link){.kind = PYTHON_LINK_BROKEN};
    chain->marker_is_next =
        layout->marker == PYTHON_CFRAME_PER_ENTRY && python_chain_ends_call(chain);
    bool has_started = python_byte(frame, layout->frame_owner) == PYTHON_OWNER_GENERATOR ||
                       instruction >= python_int(code, layout->code_first_traceable);
    return (struct python_link){has_started ? PYTHON_LINK_FRAME : PYTHON_LINK_UNSTARTED_FRAME, code,
                                instruction};
}

/* Junk can make a circle, so callers bound their steps. */
ALWAYS_INLINE struct python_link python_chain_next(struct python_chain *chain)
{
    const struct python_layout *layout = chain->layout;
    if (chain->marker_is_next)
        return python_chain_take_cframe(chain);
    uintptr_t frame = chain->frame;
    if (!frame)
        return (struct python_link){.kind = PYTHON_LINK_END};
    size_t last_field = layout->frame_owner ? layout->frame_owner : layout->frame_instruction;
    if (!python_can_read(chain->reader, frame, last_field + 1))
        return (struct python_link){.kind = PYTHON_LINK_BROKEN};
    chain->frame = python_word(frame, layout->frame_previous);
    if (layout->marker == PYTHON_ENTRY_FRAME &&
        python_byte(frame, layout->frame_owner) >= PYTHON_OWNER_INTERPRETER)
        return (struct python_link){.kind = PYTHON_LINK_MARKER, .address = frame};
    return python_chain_read_frame(chain, frame);
}
