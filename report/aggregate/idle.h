/* Finds the threads of a wall-clock profile that have nothing to do. */
#pragma once

#include "report/model/profile.h"
#include "report/util/text.h"

/* Replaces a named profile by one without the waits of idle threads, and lists the threads. It
 * needs the frames that threads start with. */
void idle_drop_threads(struct profile **profile, struct short_list *threads);
