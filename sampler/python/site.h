/* Ends the site of each block with the line of Python that was running. Any thread, inside malloc.
 *
 * Most calls come from the interpreter itself, whose C frames say nothing and vary without end.
 * Their site is the return address and the line, and needs no look at the C stack. A call from
 * other code keeps its native site, and gains the line. */
#pragma once

#include "base/arch/arch.h"
#include "sampler/python/identity.h"
#include "sampler/python/stack_cache.h"

/* From 3.11, the first thread's state is part of the interpreter's data, so it can be read without
 * asking. That thread has a table of its own for the interpreter's calls. */
struct python_first_thread {
    const void *_Atomic owner; /* its python_thread; NULL unless the rest is set */
    const uintptr_t *word;     /* of its state, at state_word */
    struct python_recent_site {
        uintptr_t pc, instruction;
        uint64_t identity;
        stack_id site;
    } * recent;
};

enum { PYTHON_RECENT_SITES = 2048 };

/* The last two are numbered as the minor version that they start with. */
enum python_site_path {
    PYTHON_NO_SITES,
    PYTHON_SITES_BY_CHAIN = 10, /* for 3.10, subinterpreters, and after a shutdown */
    PYTHON_SITES_OF_3_11,
    PYTHON_SITES_FROM_3_12,
};

struct python_sites {
    /* Set last, and never cleared. Only an interpreter that cannot be unloaded will do. */
    _Atomic enum python_site_path path;
    struct python_stack_cache *cache;
    struct python_first_thread first;
    struct python_layout layout;
    const struct python_interpreter *interpreter;
    uintptr_t code_start, code_bytes;
    uintptr_t (*attached_state)(void);
    size_t state_word; /* the offset of a state's current frame, or up to 3.12 of its CFrame */
};

extern HIDDEN struct python_sites python_sites;
/* The thread's state when its chain was last followed, and the id in it. */
extern HIDDEN __thread struct python_thread {
    uintptr_t state, id;
} python_thread;

/* Ends with the line if one is running. For the slow path, which has the native site. */
stack_id python_site_refine(const struct call_site *call, stack_id native);

/* The rest may be called only if there is one. */
static inline enum python_site_path python_site_path(void)
{
    /* Pairs with start in site.c. */
    return atomic_load_explicit(&python_sites.path, memory_order_acquire);
}

static inline bool python_has_sites(void)
{
    return python_site_path() != PYTHON_NO_SITES;
}

static inline bool python_is_the_caller(uintptr_t pc)
{
    return pc - python_sites.code_start < python_sites.code_bytes;
}

/* `caller` is the return address if python_is_the_caller, and otherwise the native site.
 * STACK_UNSAMPLED_ID if no line is running. */
stack_id python_site_find(uintptr_t caller);

ALWAYS_INLINE uintptr_t python_frame_in(uintptr_t word)
{
    return LIKELY(python_sites.layout.thread_frame) || !word
               ? word
               : python_word(word, python_sites.layout.cframe_frame);
}

ALWAYS_INLINE bool python_is_first_thread(void)
{
    return atomic_load_explicit(&python_sites.first.owner, memory_order_relaxed) == &python_thread;
}

ALWAYS_INLINE struct python_recent_site *python_recent_site(uintptr_t pc, uintptr_t instruction)
{
    return &python_sites.first.recent[(pc + instruction) % PYTHON_RECENT_SITES];
}

/* Not for PYTHON_SITES_BY_CHAIN. */
ALWAYS_INLINE uint64_t python_quick_identity(const struct python_layout *layout, uintptr_t code)
{
    return layout->code_serial ? python_code_serial(layout, code)
                               : python_code_identity(layout, code);
}

ALWAYS_INLINE uint64_t python_site_key(uintptr_t caller, uintptr_t instruction, uint64_t identity)
{
    return python_hash_pair(identity * HASH_GOLDEN_STEP, caller, instruction);
}

/* These two take any return address. STACK_UNSAMPLED_ID means that python_site_find must be asked.
 *
 * For the first thread; about 25 instructions from 3.12. An entry frame has no code, and its
 * instruction matches none. */
ALWAYS_INLINE stack_id python_site_find_quickly(uintptr_t pc, enum python_site_path path)
{
    /* All versions from 3.12 agree in what is read here. */
    const struct python_layout *layout = python_layout_of(path);
    uintptr_t frame = python_frame_in(*python_sites.first.word);
    if (UNLIKELY(!frame))
        return STACK_UNSAMPLED_ID;
    uintptr_t instruction = python_word(frame, layout->frame_instruction);
    const struct python_recent_site *recent = python_recent_site(pc, instruction);
    uintptr_t code = python_frame_code(layout, frame);
    if (UNLIKELY(recent->pc != pc || recent->instruction != instruction || !code))
        return STACK_UNSAMPLED_ID;
    return LIKELY(recent->identity == python_quick_identity(layout, code)) ? recent->site
                                                                           : STACK_UNSAMPLED_ID;
}

/* For any thread. Nobody frees a state that has the GIL, so this needs none of the chain's checks.
 * Asking for it may allocate, which is safe where the interpreter itself calls malloc. */
ALWAYS_INLINE stack_id python_site_find_with_gil(uintptr_t pc, enum python_site_path path)
{
    const struct python_layout *layout = python_layout_of(path), *exact = &python_sites.layout;
    uintptr_t state = LIKELY(python_is_the_caller(pc)) ? python_sites.attached_state() : 0;
    /* Under 3.11 it may be another thread's, even at the address that this one's had. */
    if (UNLIKELY(!state) || (path == PYTHON_SITES_OF_3_11 &&
                             (state != python_thread.state ||
                              python_word(state, layout->thread_id) != python_thread.id)))
        return STACK_UNSAMPLED_ID;
    uintptr_t frame = python_frame_in(python_word(state, python_sites.state_word));
    if (UNLIKELY(!frame || python_byte(frame, exact->frame_owner) >= PYTHON_OWNER_INTERPRETER))
        return STACK_UNSAMPLED_ID;
    uintptr_t code = python_frame_code(layout, frame);
    if (UNLIKELY(!code))
        return STACK_UNSAMPLED_ID;
    return python_cache_find(python_sites.cache,
                             python_site_key(pc, python_word(frame, layout->frame_instruction),
                                             python_quick_identity(layout, code)));
}
