#include "sampler/python/layout.h"

#include <stddef.h>

#define STRINGS_TO_3_11 .ascii_data = 48, .compact_data = 72
#define CODE_FROM_3_11 .code_name = 128, .code_file = 112, .code_line_table = 136
#define FROM_3_12                                                                         \
    CODE_FROM_3_11, .ascii_data = 40, .compact_data = 56, .marker = PYTHON_ENTRY_FRAME,   \
                    .frame_code = PYTHON_FRAME_CODE, .frame_previous = 8,                 \
                    .frame_instruction = PYTHON_FRAME_INSTRUCTION, .code_first_line = 68, \
                    .code_serial = PYTHON_CODE_SERIAL
#define FROM_3_14 \
    FROM_3_12, .thread_frame = 72, .frame_owner = 74, .code_first_traceable = 192, .code_bytes = 208

/* clang-format off */
static const struct python_layout layouts[] = {
    /* 3.10 */ {STRINGS_TO_3_11, .marker = PYTHON_CFRAME_PER_FRAME,
                .thread_id = 176, .thread_cframe = 48, .thread_frame = 24, .cframe_previous = 8,
                .frame_code = 32, .frame_previous = 24, .frame_instruction = 96,
                .frame_stack_depth = 80,
                .code_name = 112, .code_file = 104, .code_first_line = 40, .code_line_table = 120,
                .code_bytes = 176},
    /* 3.11 */ {STRINGS_TO_3_11, CODE_FROM_3_11, .marker = PYTHON_CFRAME_PER_ENTRY,
                .thread_id = 152, .thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
                .frame_code = 32, .frame_previous = 48, .frame_instruction = PYTHON_FRAME_INSTRUCTION,
                .frame_owner = 69,
                .code_first_line = 72, .code_first_traceable = 168, .code_bytes = 184},
    /* 3.12 */ {FROM_3_12, .thread_id = 136, .thread_cframe = 56, .cframe_frame = 0,
                .cframe_previous = 8, .frame_owner = 70,
                .code_first_traceable = 176, .code_bytes = 192},
    /* 3.13 */ {FROM_3_12, .thread_id = 152, .thread_frame = 72, .frame_owner = 70,
                .code_first_traceable = 184, .code_bytes = 200},
    /* 3.14 */ {FROM_3_14, .thread_id = 152},
    /* 3.15 */ {FROM_3_14, .thread_id = 176},
};
/* clang-format on */

const struct python_layout *python_layout_of(unsigned minor)
{
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return NULL;
    return &layouts[minor - PYTHON_OLDEST_MINOR];
}
