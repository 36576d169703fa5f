/* Names the frames of a set of stacks from the ELF symbol tables, in one pass over each module.
 * No malloc and no lock, so safe in signal handlers; run it on a side stack. */
#pragma once

#include "profile/locations.h"
#include "sampler/stack/table.h"

struct stack_names;

/* The strings last until stack_names_destroy. */
struct named_frame {
    uintptr_t address;    /* inside the instruction; 0 for a marker */
    const char *function; /* mangled, or a marker such as "[truncated]"; NULL without a symbol */
    const char *module;   /* the file's path; NULL for a marker and for generated code */
    uintptr_t offset;     /* the address as the file's symbols and addr2line count it */
    uint64_t file_offset;
    const char *build_id;               /* in hex; empty without one, and NULL without a module */
    const struct file_version *version; /* of a module that has no build ID; else NULL */
    const char *file; /* of a Python frame, which has no address or module; else NULL */
    int32_t line;
};

/* In this order: create, add each stack, resolve, ask, destroy. NULL when out of memory; the other
 * functions take that too, and then give no frames. */
struct stack_names *stack_names_create(void);
void stack_names_add(struct stack_names *names, stack_id stack);
void stack_names_resolve(struct stack_names *names);

/* Copies the innermost frames of a stack that was added, leaf first, and returns how many. */
size_t stack_names_frames(const struct stack_names *names, stack_id stack,
                          struct named_frame *frames, size_t capacity);

/* For stack_profile.h: adds a stack, and gives its locations, leaf first, and their number. */
size_t stack_names_locate(struct stack_names *names, stack_id stack,
                          location_id locations[STACK_MAX_FRAMES]);
const struct locations *stack_names_locations(const struct stack_names *names);
/* Once resolved: how to get names for generated code, if it lacks them. Or NULL. */
const char *stack_names_jit_advice(const struct stack_names *names);

void stack_names_destroy(struct stack_names *names);
