/* The sum of files of one kind, and what is known of those files. */
#pragma once

#include "report/model/profile.h"
#include "report/util/moment.h"

/* One profile, and where it came from. */
struct source {
    struct profile *profile;
    const char *path; /* The first of its files. */
    size_t file_count;
    size_t older_dump_count;       /* Files that a newer dump of their process supersedes. */
    uint64_t partial_types;        /* Those that some files lack, by `source_type_bit`. */
    bool has_checkpoint;           /* Some are of processes that had not finished. */
    bool has_crash;                /* Some are of processes that crashed. */
    size_t exec_count;             /* Of processes whose next program left no file. */
    bool counts_from_start;        /* Some dumps are no intervals. */
    bool is_empty;                 /* None has a sample. */
    ARRAY(struct time_span) spans; /* The times that the files cover, by their start. */
};

/* The rare types beyond the 63rd share a bit. */
static inline uint64_t source_type_bit(uint32_t type)
{
    enum { LAST_BIT = 63 };
    return UINT64_C(1) << (type < LAST_BIT ? type : LAST_BIT);
}

bool profile_is_live_checkpoint(const struct profile *profile);

/* Takes over the profile. */
struct source source_of(struct profile *profile, const char *path);
void source_add(struct source *source, const struct profile *profile);
/* After the last file. */
void source_finish(struct source *source);
void source_free(struct source *source);
