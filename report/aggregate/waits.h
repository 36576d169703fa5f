/* Tidies wall-clock profiles, whose samples are labelled as running or waiting. */
#pragma once

#include "report/model/profile.h"

bool sample_is_waiting(const struct sample *sample);
bool waits_are_recorded(const struct profile *profile);

/* The sum of one type over the samples that wait. */
int64_t waits_total(const struct profile *profile, uint32_t type);

/* Replaces the runtime's frames of each wait by one, which names the caller and what it
 * called: "lock_account [waits in pthread_mutex_lock]". */
void waits_charge_callers(struct profile **profile);
