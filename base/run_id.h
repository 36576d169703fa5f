/* The run in the stamps of the files whose names `hprof run` has chosen. */
#pragma once

#include "base/hash.h"
#include "base/setting_value.h"

/* From the value of RUN_FOLDER_VARIABLE. Never 0. */
static inline uint64_t run_id_of_records(const char *folder)
{
    return hash_mix(text_hash(folder)) | 1;
}
