/* One profile's frames, stacks and values, as profile.js reads them. */
#pragma once

#include "report/measure.h"

#include <stdio.h>

/* The subjects are sample types of one profile, each with its base if it has one. */
struct view *samples_view(const struct subject *subjects, size_t count,
                          const struct options *options);

/* Writes members of a JSON object, each after a comma. */
void samples_write(FILE *out, const struct view *view, const struct subject *subjects, size_t count,
                   const struct options *options);
