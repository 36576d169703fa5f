/* Where CPython keeps the fields that a stack needs, in each supported version. They are the same
 * on both CPUs and throughout a version's releases; a test compares them with CPython's headers.
 * Constant data: safe anywhere. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PYTHON_OLDEST_MINOR = 10, PYTHON_NEWEST_MINOR = 15 };

/* What every version has in common. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of a string, of bytes, and of a code object's instructions */
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_BYTES_DATA = 32,
    PYTHON_OBJECT_HASH = 24, /* of a string and of bytes */
    PYTHON_STRING_STATE = 32,
    PYTHON_ROOT_CFRAME_LIMIT = 360, /* in a thread's state, up to 3.12 */
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_INSTRUCTION_BYTES = 2,
    PYTHON_POINTER_TAGS = 3, /* from 3.14, a frame's pointer to its code uses these bits */
    PYTHON_OWNER_GENERATOR = 1,
    PYTHON_OWNER_INTERPRETER = 3, /* this and above: an entry frame, which runs no code */
};

/* For the walk of `hprof holders`. */
enum {
    PYTHON_DEBUG_HEADER_BYTES = 16, /* that the debug hooks put before each block */
    PYTHON_GC_LINK_BYTES = 16,      /* just before an object that the collector knows */
    PYTHON_MOST_HEADER_BYTES = 48,  /* those two, and the pointers to a dict and weak references */
    PYTHON_THREAD_NEXT = 8,
    PYTHON_CODE_LOCAL_NAMES = 96, /* from 3.11; a tuple */
    PYTHON_TYPE_FLAGS = 168,
    PYTHON_TYPE_BASE = 256,
    PYTHON_MODULE_DICT = 16,
    PYTHON_DICT_KEYS = 32,
    /* From 3.11. The entries follow the indices, and end with a key and a value. */
    PYTHON_KEYS_LOG_INDEX_BYTES = 9,
    PYTHON_KEYS_KIND = 10, /* 0 if the entries start with a hash */
    PYTHON_KEYS_ENTRY_COUNT = 24,
    PYTHON_KEYS_INDICES = 32,
};

#define PYTHON_FLAG_OF_HEAP_TYPES (UINT64_C(1) << 9)
#define PYTHON_FLAG_OF_METATYPES (UINT64_C(1) << 31)
#define PYTHON_NO_HASH UINT64_MAX

/* The bits of a string's state. */
enum {
    PYTHON_STRING_WIDTH = 0x1c,
    PYTHON_STRING_WIDTH_SHIFT = 2,
    PYTHON_STRING_COMPACT = 0x20,
    PYTHON_STRING_ASCII = 0x40,
};

/* What a call of the interpreter loop leaves on the C stack. */
enum python_marker {
    PYTHON_CFRAME_PER_FRAME, /* a CFrame, and each call runs one frame */
    PYTHON_CFRAME_PER_ENTRY, /* a CFrame, which points to the call's innermost frame */
    PYTHON_ENTRY_FRAME,      /* a frame that is part of the chain */
};

/* Offsets in bytes; 0 for a field that the version lacks, where the comment allows it. */
struct python_layout {
    enum python_marker marker;
    uint16_t thread_id;
    uint16_t thread_cframe; /* or 0 */
    uint16_t thread_frame;  /* 0 if the CFrame has it */
    uint16_t cframe_frame;
    uint16_t cframe_previous;
    uint16_t frame_code;
    uint16_t frame_previous;
    uint16_t frame_instruction; /* a pointer; an int that counts instructions in 3.10 */
    uint16_t frame_owner;       /* or 0 */
    uint16_t frame_stack_depth; /* in 3.10; negative while the interpreter loop runs it */
    uint16_t frame_locals;      /* from 3.11 */
    uint16_t tuple_items;       /* from 3.11 */
    uint16_t code_name;         /* the qualified one from 3.11 */
    uint16_t code_file;
    uint16_t code_first_line;
    uint16_t code_line_table;
    uint16_t code_serial; /* or 0; it counts the code objects that an interpreter has made */
    uint16_t code_first_traceable; /* or 0 */
    uint16_t code_bytes;           /* of the fixed part; from 3.11 the instructions follow it */
    uint16_t ascii_data;
    uint16_t compact_data;
};

/* In a header, so that the hottest readers can be compiled for one version. */
#define PYTHON_STRINGS_TO_3_11 .ascii_data = 48, .compact_data = 72
#define PYTHON_LOCALS_TO_3_13 .frame_locals = 72, .tuple_items = 24
#define PYTHON_CODE_FROM_3_11 .code_name = 128, .code_file = 112, .code_line_table = 136
#define PYTHON_FROM_3_12                                                                       \
    PYTHON_CODE_FROM_3_11, .ascii_data = 40, .compact_data = 56, .marker = PYTHON_ENTRY_FRAME, \
                           .frame_code = 0, .frame_previous = 8, .frame_instruction = 56,      \
                           .code_first_line = 68, .code_serial = 92
#define PYTHON_FROM_3_14                                                                  \
    PYTHON_FROM_3_12, .thread_frame = 72, .frame_owner = 74, .code_first_traceable = 192, \
                      .code_bytes = 208, .frame_locals = 80, .tuple_items = 32

/* clang-format off */
static const struct python_layout python_layouts[] = {
    /* 3.10 */ {PYTHON_STRINGS_TO_3_11, .marker = PYTHON_CFRAME_PER_FRAME,
                .thread_id = 176, .thread_cframe = 48, .thread_frame = 24, .cframe_previous = 8,
                .frame_code = 32, .frame_previous = 24, .frame_instruction = 96,
                .frame_stack_depth = 80,
                .code_name = 112, .code_file = 104, .code_first_line = 40, .code_line_table = 120,
                .code_bytes = 176},
    /* 3.11 */ {PYTHON_STRINGS_TO_3_11, PYTHON_CODE_FROM_3_11, .marker = PYTHON_CFRAME_PER_ENTRY,
                .thread_id = 152, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
                .frame_code = 32, .frame_previous = 48,
                .frame_instruction = 56, .frame_owner = 69,
                .code_first_line = 72, .code_first_traceable = 168, .code_bytes = 184,
                PYTHON_LOCALS_TO_3_13},
    /* 3.12 */ {PYTHON_FROM_3_12, .thread_id = 136, .thread_cframe = 56, .cframe_frame = 0,
                .cframe_previous = 8, .frame_owner = 70,
                .code_first_traceable = 176, .code_bytes = 192, PYTHON_LOCALS_TO_3_13},
    /* 3.13 */ {PYTHON_FROM_3_12, .thread_id = 152, .thread_frame = 72, .frame_owner = 70,
                .code_first_traceable = 184, .code_bytes = 200, PYTHON_LOCALS_TO_3_13},
    /* 3.14 */ {PYTHON_FROM_3_14, .thread_id = 152},
    /* 3.15 */ {PYTHON_FROM_3_14, .thread_id = 176},
};
/* clang-format on */

/* For Python 3.MINOR with the GIL. NULL if that is not supported. */
static inline const struct python_layout *python_layout_of(unsigned minor)
{
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return NULL;
    return &python_layouts[minor - PYTHON_OLDEST_MINOR];
}
