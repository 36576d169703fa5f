/* The lines above a report: what ran, its totals, and what a reader should not trust. */
#pragma once

#include "report/measure.h"

/* Call before filtering. Returns printable lines, up to a NULL. */
char **heading_describe(const struct subject *subject, const struct options *options);
void heading_free(char **heading);

#define HEADING_BASE "Base: "
#define HEADING_RESIDENT "Resident: "
#define HEADING_WARNING "Warning: "
