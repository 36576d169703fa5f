/* Writes a profile whose samples are stack ids. Call profile_writer_start once beforehand.
 * No malloc and no lock, so safe in signal handlers; run it on a side stack.
 * Strings are copied at once. An error sticks, and stack_profile_finish reports it. */
#pragma once

#include "profile/writer.h"
#include "sampler/stack/table.h"

struct stack_profile;

/* Writes the comments `format`, `command`, `pid`, `process` and `reason`. Returns NULL when out of
 * memory; the other functions take that too, and stack_profile_finish then gives ENOMEM. */
struct stack_profile *stack_profile_begin(int fd, const struct profile_header *header);

/* One value for each sample type. Adding STACK_OVERFLOW_ID also adds the warning about it. */
void stack_profile_add(struct stack_profile *profile, stack_id stack, const int64_t *values,
                       const struct profile_label *labels, size_t label_count);

/* Adds `#hprof KEY=VALUE`. */
void stack_profile_comment(struct stack_profile *profile, const char *key, const char *value);
void stack_profile_comment_number(struct stack_profile *profile, const char *key, int64_t value);

/* Names the frames, ends the file and frees the profile. Leaves the descriptor open.
 * Returns 0, or the errno of the first failure. */
int stack_profile_finish(struct stack_profile *profile);
