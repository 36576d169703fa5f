/* How to get from a frame to its caller's, boiled down from call frame information to a few
 * offsets. The CFA is the caller's stack pointer. Safe anywhere, and takes little stack. */
#pragma once

#include "profile/module.h"
#include "sampler/stack/expression.h"

#include <stdint.h>

enum rule_kind {
    RULE_FROM_SP,   /* CFA = sp + cfa_offset */
    RULE_FROM_FP,   /* CFA = fp + cfa_offset */
    RULE_REALIGNED, /* the CFA is stored at fp + cfa_offset, and fp_offset counts from fp */
    RULE_SWITCHED,  /* the CFA counts from an sp that assembly code has saved, maybe another stack's
                     */
    RULE_ENTRY,     /* the outermost frame of a thread */
    RULE_NO_FRAME,  /* the return address of a fiber's entry, or of zero: no call was made here */
    RULE_LEAF,      /* as RULE_FROM_SP, but the return address is in the link register */
    RULE_SIGNAL,    /* the caller's registers are in a signal context */
    RULE_COMPLEX,   /* needs other registers or an expression: unwinder.h takes each step */
    RULE_MISSING,   /* no call frame information: the frame pointer is all there is */
};

enum { RULE_FP_UNCHANGED = INT32_MIN };

struct rule {
    union {
        int32_t cfa_offset;
        struct saved_sp saved_sp; /* for RULE_SWITCHED */
    };
    int32_t return_offset; /* from the CFA */
    int32_t fp_offset;     /* from the CFA, or RULE_FP_UNCHANGED */
};

/* The address lies inside the instruction. The module is NULL for generated code. For the last
 * result see struct frame; it is set only for a thin function. */
enum rule_kind rule_learn(uintptr_t address, const struct module *module, struct rule *rule,
                          uint8_t *thin_offset);

/* Whether the address is in the code that signal handlers return to. */
bool rule_is_signal_frame(uintptr_t address, const struct module *module);
