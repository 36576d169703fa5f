/* Writes one gzipped pprof file, as docs/profile-format.md describes, to a descriptor.
 * It never calls malloc, takes no lock and keeps errno, so signal
 * handlers may write. It needs a side stack's room. Writers are independent of each other.
 * Profilers add their samples through sampler/stack/stack_profile.h. */
#pragma once

#include "profile/locations.h"

#include <stddef.h>
#include <stdint.h>

struct profile_value_type {
    const char *type;
    const char *unit;
};

struct profile_header {
    const struct profile_value_type *sample_types;
    size_t sample_type_count;
    const char *default_sample_type; /* optional */
    struct profile_value_type period_type;
    int64_t period;
    int64_t start_ns; /* on CLOCK_REALTIME; the duration runs from then until now */
    const char *reason;
};

struct profile_label {
    const char *key;
    const char *text; /* NULL for a number */
    int64_t number;
    const char *unit; /* optional, for a number */
};

/* Notes the command line, the first time. Returns NULL, or why it failed. Files are compressed
 * only after gzip_stream_load. */
const char *profile_writer_start(void);

/* Labels for every sample that has no label of that key. They must last for ever. Call it at the
 * start, before any profile is written. */
void profile_writer_set_labels(const struct profile_label *labels, size_t count);

/* The facts `run` and `job` of every profile, likewise. Either may be NULL. */
void profile_writer_set_origin(const char *run, const char *job);

/* Every profile from now on says that the process is dying of this signal. */
void profile_writer_note_crash(int signal_number);

/* The comment for the gzip header of the next profile that this thread opens. */
void profile_writer_set_stamp(const char *text);

struct profile_writer;

/* Writes the header and the common comments. NULL when out of memory. */
struct profile_writer *profile_writer_open(int descriptor, const struct profile_header *header);

/* Sets the stack of the samples that follow, leaf first. */
void profile_writer_stack(struct profile_writer *writer, const location_id *stack, size_t depth);

/* There is one value for each sample type. */
void profile_writer_sample(struct profile_writer *writer, const int64_t *values,
                           const struct profile_label *labels, size_t label_count);

/* Adds `#hprof KEY=VALUE`. */
void profile_writer_comment(struct profile_writer *writer, const char *key, const char *value);
void profile_writer_comment_number(struct profile_writer *writer, const char *key, int64_t value);

/* Ends the file with the samples' locations and frees the writer. Returns 0, or the errno of the
 * first failure. */
int profile_writer_close(struct profile_writer *writer, const struct locations *locations);
