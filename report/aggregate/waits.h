/* Tidies wall-clock profiles, whose samples are labelled as running or waiting. */
#pragma once

#include "report/model/profile.h"
#include "report/util/text.h"

bool waits_are_recorded(const struct profile *profile);

/* The sum of one type over the samples that wait. */
int64_t waits_total(const struct profile *profile, uint32_t type);

/* Replaces a named profile by one without the waits of idle threads, and lists the threads' names.
 * It needs the frames that threads start with. */
void waits_drop_idle(struct profile **profile, struct short_list *threads);

/* Replaces the C and C++ libraries' frames of each wait by one, which names the caller and what it
 * called: "lock_account [waits in pthread_mutex_lock]". */
void waits_charge_callers(struct profile **profile);
