/* Empties the caches of sites before a library can take the place of one that they hold frames of.
 * Any thread, from inside malloc. */
#pragma once

#include "sampler/stack/frames.h"

/* Before a site with these frames is cached. */
void site_unloads_note_frames(const struct frame *const *frames, size_t depth);

/* For the caller of every allocation that no cache knows. Returns whether it is the loader, whose
 * calls must never be cached: it allocates after any unloading and before it maps a library. */
bool site_unloads_mind_loader(const struct frame *caller);
