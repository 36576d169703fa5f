/* The run in a file's stamp. It is never 0, and tells whether `hprof run` chose the file's name. */
#pragma once

#include "base/hash.h"
#include "base/setting_value.h"

enum { RUN_ID_PRESENT = 1, RUN_ID_OF_TOOL = 2 };

static inline uint64_t run_id_of_process(uint64_t seed)
{
    return (hash_mix(seed) | RUN_ID_PRESENT) & ~(uint64_t)RUN_ID_OF_TOOL;
}

/* From the value of RUN_FOLDER_VARIABLE. */
static inline uint64_t run_id_of_records(const char *folder)
{
    return hash_mix(text_hash(folder)) | RUN_ID_PRESENT | RUN_ID_OF_TOOL;
}
