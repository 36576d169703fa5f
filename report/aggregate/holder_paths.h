/* In a holders profile, one step such as "payload" or "[48-byte blocks]" does not say whose it is.
 * So for tables, which show no callers, each step is named by its whole path. */
#pragma once

#include "report/model/profile.h"

/* Replaces the profile, if it is one of holders. */
void holder_paths_spell_out(struct profile **profile);
