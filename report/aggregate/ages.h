/* --older_than: leaves only old blocks in use. */
#pragma once

#include "report/load/input.h"

/* Dumps know ages in steps. Gives the last that the age has reached, or else the first. */
int64_t ages_step_ns(int64_t age_ns);

/* Changes every heap profile of the input, and fails if one does not know its blocks' ages. */
bool ages_hide_young(struct input *input, int64_t age_ns, struct error *error);
