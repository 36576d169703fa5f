/* --since and --until: picks files by their time. An interval is in a window if its middle is. A
 * heap dump that counts from the start of its run is in if it was written there. */
#pragma once

#include "report/load/paths.h"
#include "report/util/moment.h"

#define WINDOW_ALL_TIME ((struct time_span){0, INT64_MAX})

static inline bool window_is_set(struct time_span window)
{
    return window.since_ns > 0 || window.until_ns < INT64_MAX;
}

/* Removes the files outside the window. A base that names the same files becomes the equally long
 * time just before; another series of files gets the same window, and a single file stays. */
bool window_select(struct time_span window, path_array *paths, path_array *base_paths,
                   struct error *error);
