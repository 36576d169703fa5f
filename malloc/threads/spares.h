/* An arena's spare spans: emptied pages and freed large blocks, kept so that the page heap's lock
 * is seldom needed. Needs the arena's lock. */
#pragma once

#include "malloc/threads/arena.h"

/* NULL if the arena has none of this length. */
struct span *spares_take(struct arena *arena, size_t units);
/* Goes to the page heap if it must. NULL when out of memory. */
struct span *spares_take_for_page(struct arena *arena, size_t units, bool is_dense);

void spares_add(struct arena *arena, struct span *span);

/* Releases the arena's lock, then returns any spares beyond its share to the page heap. */
void spares_trim_and_unlock(struct arena *arena);

/* Returns them all. Takes the lock itself. */
void spares_release(struct arena *arena);

/* These two wait for no lock, so they need no gate. They fail if the arena is busy, or has no such
 * span, or no room. */
struct span *spares_try_take(struct arena *arena, size_t units, size_t most_units);
bool spares_try_add(struct arena *arena, struct span *span);
