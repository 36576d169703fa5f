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
    const void *_Atomic owner; /* its python_thread_token; NULL unless the rest is set */
    const uintptr_t *word;     /* of its state: the current frame, or up to 3.12 the CFrame */
    struct python_recent_site {
        uintptr_t pc, instruction;
        uint64_t identity;
        stack_id site;
    } * recent;
};

enum { PYTHON_RECENT_SITES = 2048 };

/* Each is numbered as the minor version that it starts with. */
enum python_site_path {
    PYTHON_NO_SITES,
    PYTHON_SITES_OF_3_10 = 10,
    PYTHON_SITES_OF_3_11,
    PYTHON_SITES_FROM_3_12,
};

struct python_sites {
    /* Set last, and for good. Only an interpreter that cannot be unloaded will do. */
    _Atomic enum python_site_path path;
    struct python_stack_cache *cache;
    struct python_first_thread first;
    struct python_layout layout;
    const struct python_interpreter *interpreter;
    uintptr_t code_start, code_bytes;
};

extern HIDDEN struct python_sites python_sites;
extern HIDDEN __thread bool python_thread_token;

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

/* 0 for any other thread than the first. */
ALWAYS_INLINE uintptr_t python_first_threads_frame(void)
{
    if (UNLIKELY(atomic_load_explicit(&python_sites.first.owner, memory_order_relaxed) !=
                 &python_thread_token))
        return 0;
    uintptr_t word = *python_sites.first.word;
    return LIKELY(python_sites.layout.thread_frame) || !word
               ? word
               : python_word(word, python_sites.layout.cframe_frame);
}

ALWAYS_INLINE struct python_recent_site *python_recent_site(uintptr_t pc, uintptr_t instruction)
{
    return &python_sites.first.recent[(pc + instruction) % PYTHON_RECENT_SITES];
}

/* For any return address; about 25 instructions from 3.12. STACK_UNSAMPLED_ID means that
 * python_site_find must be asked. An entry frame has no code, and its instruction matches none. */
ALWAYS_INLINE stack_id python_site_find_quickly(uintptr_t pc, enum python_site_path path)
{
    /* All versions from 3.12 agree in what is read here. */
    const struct python_layout *layout = python_layout_of(path);
    uintptr_t frame = python_first_threads_frame();
    if (UNLIKELY(!frame))
        return STACK_UNSAMPLED_ID;
    uintptr_t instruction = python_word(frame, layout->frame_instruction);
    const struct python_recent_site *recent = python_recent_site(pc, instruction);
    uintptr_t code = python_word(frame, layout->frame_code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
    if (UNLIKELY(recent->pc != pc || recent->instruction != instruction || !code))
        return STACK_UNSAMPLED_ID;
    uint64_t identity =
        layout->code_serial ? python_code_serial(layout, code) : python_code_identity(layout, code);
    return LIKELY(recent->identity == identity) ? recent->site : STACK_UNSAMPLED_ID;
}
