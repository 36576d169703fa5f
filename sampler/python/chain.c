#include "sampler/python/chain.h"

#include <pthread.h>

/* Every field that is read lies within these, in every version. */
enum { THREAD_BYTES = 184, CFRAME_BYTES = 24 };

/* Shutdown frees the states of daemon threads while they run, but not their frames. So a word of
 * the state is good if shutdown had still not begun after it was read. */
static uintptr_t read_state(struct python_reader *reader, uintptr_t state, size_t bytes,
                            size_t offset)
{
    uintptr_t word = python_can_read(reader, state, bytes) ? python_word(state, offset) : 0;
    /* Pairs with the locks that shutdown takes between setting its flag and freeing. */
    atomic_thread_fence(memory_order_acquire);
    return reader->interpreter->is_finalizing() ? 0 : word;
}

bool python_chain_begin(struct python_chain *chain, struct python_reader *reader)
{
    const struct python_interpreter *interpreter = reader->interpreter;
    const struct python_layout *layout = interpreter->layout;
    *chain = (struct python_chain){.reader = reader};
    if (interpreter->is_finalizing())
        return false;
    uintptr_t thread = interpreter->thread_state();
    /* A thread keeps its pointer to a state that another thread has deleted. */
    if (read_state(reader, thread, THREAD_BYTES, layout->thread_id) != (uintptr_t)pthread_self())
        return false;
    if (layout->thread_cframe)
        chain->cframe = read_state(reader, thread, THREAD_BYTES, layout->thread_cframe);
    /* The outermost CFrame is part of the thread's state. */
    chain->frame = layout->thread_frame
                       ? read_state(reader, thread, THREAD_BYTES, layout->thread_frame)
                       : read_state(reader, chain->cframe, CFRAME_BYTES, layout->cframe_frame);
    return chain->frame != 0;
}

static struct python_link take_cframe(struct python_chain *chain)
{
    uintptr_t marker = chain->cframe;
    if (!python_can_read(chain->reader, marker, CFRAME_BYTES))
        return (struct python_link){.kind = PYTHON_LINK_BROKEN};
    chain->cframe = python_word(marker, chain->reader->interpreter->layout->cframe_previous);
    chain->marker_is_next = false;
    return (struct python_link){.kind = PYTHON_LINK_MARKER, .address = marker};
}

/* Whether the next frame is the innermost of the next call outwards. */
static bool ends_call(const struct python_chain *chain)
{
    const struct python_layout *layout = chain->reader->interpreter->layout;
    if (!chain->frame || !python_can_read(chain->reader, chain->cframe, CFRAME_BYTES))
        return true;
    uintptr_t outer = python_word(chain->cframe, layout->cframe_previous);
    return read_state(chain->reader, outer, CFRAME_BYTES, layout->cframe_frame) == chain->frame;
}

/* A generator that an exception is thrown through is in the chain, but has no call of its own. */
ALWAYS_INLINE struct python_link read_frame(struct python_chain *chain, uintptr_t frame)
{
    const struct python_interpreter *interpreter = chain->reader->interpreter;
    const struct python_layout *layout = interpreter->layout;
    uintptr_t code = python_word(frame, layout->frame_code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
    if (!code ||
        (code != chain->code &&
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
    if (instruction < -1 || instruction > (intptr_t)python_word(code, PYTHON_OBJECT_LENGTH))
        return (struct python_link){.kind = PYTHON_LINK_BROKEN};
    chain->marker_is_next = layout->marker == PYTHON_CFRAME_PER_ENTRY && ends_call(chain);
    bool has_started = python_byte(frame, layout->frame_owner) == PYTHON_OWNER_GENERATOR ||
                       instruction >= python_int(code, layout->code_first_traceable);
    return (struct python_link){has_started ? PYTHON_LINK_FRAME : PYTHON_LINK_UNSTARTED_FRAME, code,
                                instruction};
}

struct python_link python_chain_next(struct python_chain *chain)
{
    const struct python_layout *layout = chain->reader->interpreter->layout;
    if (chain->marker_is_next)
        return take_cframe(chain);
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
    return read_frame(chain, frame);
}
