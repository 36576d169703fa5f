/* The seccomp filters that the program installs on itself, as sshd and vsftpd do. They allow what
 * the program and glibc call, and often kill for the rest. hprof keeps a copy, and runs each call
 * of its own past it first. Safe from any thread and in signal handlers. */
#pragma once

#include "base/compiler.h"

#include <linux/filter.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { OWN_FILTERS_CALL_ARGUMENTS = 6 };

struct own_filter;

/* Call it before the kernel gets the filter: afterwards even this may be forbidden. It counts for
 * the calling thread or for all. `filter` is memory for the copy, and is kept for good. */
size_t own_filters_bytes_for(const struct sock_fprog *program);
void own_filters_add(struct own_filter *filter, const struct sock_fprog *program,
                     bool is_for_all_threads);

/* Before starting a thread, which inherits the caller's filters: they count for all from now on. */
void own_filters_share(void);

/* For a filter that the kernel has refused. */
void own_filters_withdraw(struct own_filter *filter);

/* In any thread. Cheaper to ask than whether one holds for this thread. */
extern HIDDEN atomic_bool own_filters_were_added;
bool own_filters_exist(void);

/* Whether a filter would kill or trap for the call. */
bool own_filters_forbid(long number, const long arguments[OWN_FILTERS_CALL_ARGUMENTS]);
