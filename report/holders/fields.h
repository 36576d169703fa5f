/* Says which field of a block a pointer lies in, and so what it points to. */
#pragma once

#include "report/holders/type_index.h"

enum shape_kind {
    SHAPE_UNKNOWN,
    SHAPE_VALUE,   /* of `type`, and then slack */
    SHAPE_PREFIX,  /* `type`, and then what a derived type may add */
    SHAPE_ARRAY,   /* of `type` */
    SHAPE_NODE,    /* of a standard container: links, and then a value of `type` */
    SHAPE_BUCKETS, /* pointers to such nodes */
    SHAPE_CHUNKS,  /* pointers to arrays of `type`, as a deque has */
};

/* What a block is taken to hold. All zeros is an unknown one. */
struct shape {
    enum shape_kind kind;
    Dwarf_Die type;
    uint64_t size_bytes;  /* of the type */
    uint64_t start_bytes; /* where in the block its first value lies */
    bool has_spare;       /* the library has found its spare capacity */
};

enum { FIELD_NAME_BYTES = 256 };

struct field {
    /* Such as "bus.listeners", without the standard library's private members. It may be empty. */
    char name[FIELD_NAME_BYTES];
    /* It owns nothing: it is slack, too small for a pointer, or a weak_ptr, an iterator or a view.
     */
    bool yields;
    const char *target_label; /* for a target of unknown type, or NULL */
    struct shape target;
    /* The field lies in an array, so the answer is the same at every stride within these bounds. */
    struct repeat {
        uint64_t start, end, stride;
    } repeat;
};

/* The shape is unknown for void and for an opaque type. */
struct shape shape_of_type(const struct type_index *index, Dwarf_Die type, enum shape_kind kind);

/* Equal for a structure in all compilation units, and 0 for a shape that cannot be recursive. */
uint64_t shape_recursion_key(struct shape shape);

struct field field_at(const struct type_index *index, struct shape shape, uint64_t offset);
