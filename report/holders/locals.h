/* Finds the local variable that a word of a stack frame, or one of its registers, belongs to. */
#pragma once

#include "report/holders/modules.h"

struct frame_state {
    uint64_t pc, sp, cfa, frame_pointer;
};

struct frame_word {
    bool is_register;
    uint64_t place; /* an address, or the register's DWARF number */
};

struct local {
    const char *name;
    Dwarf_Die type;
    uint64_t offset;          /* of the word in the variable */
    uint64_t bytes_from_word; /* that lie in a row in the frame */
};

/* Of several that share the word, it takes the one of the outermost scope. */
bool locals_find(struct modules *modules, struct frame_state frame, struct frame_word word,
                 struct local *local);
