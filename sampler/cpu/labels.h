/* The labels that a program puts on its threads. Each distinct set is interned for good, so that a
 * sample holds one small id. Lock-free: safe from any thread, in signal handlers and across fork.
 */
#pragma once

#include "profile/writer.h"

#include <stdbool.h>

/* 0 is the empty set. */
typedef uint16_t cpu_labels_id;

enum {
    CPU_LABELS_MAX_SETS = 8192,
    CPU_LABELS_MAX_PER_SET = 8,
    CPU_LABELS_MAX_BYTES = 252, /* of a set's keys and values, with one more after each */
};

/* Changes the calling thread's set; a NULL value removes the key. False past a limit: the key is
 * then gone, or if no more sets fit, all keys, for an old value would be a wrong one. */
bool cpu_labels_set(const char *key, const char *value);

cpu_labels_id cpu_labels_of_thread(void);

/* Returns how many labels it stored. Their strings last for good. */
size_t cpu_labels_read(cpu_labels_id id, struct profile_label labels[CPU_LABELS_MAX_PER_SET]);
