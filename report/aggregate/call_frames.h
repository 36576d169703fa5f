/* A sample's frames with the inlined ones spelt out, and which of them are the runtime's: those of
 * the standard libraries of C, C++, Rust and Python. */
#pragma once

#include "report/model/profile.h"

struct call_frame {
    uint32_t depth, line; /* Its location's place in the stack, and its own among the lines. */
    const char *name;     /* Interned in the profile, or "". */
    const char *symbol;   /* Likewise. It tells apart closures that share a name. */
    bool is_runtime, is_python;
};

typedef ARRAY(struct call_frame) call_frames;

/* Replaces the list's contents. Leaf first. */
void call_frames_expand(call_frames *frames, const struct profile *profile,
                        const struct sample *sample);

/* The place of the frame that called the runtime. If there is only the runtime, that of its
 * innermost Python frame, or else the number of frames. */
size_t call_frames_find_caller(const call_frames *frames);
