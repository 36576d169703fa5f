/* The lines above a report: what ran, its totals, and what a reader should not trust. */
#pragma once

#include "report/measure.h"

/* Call before filtering. Returns printable lines, up to a NULL. */
char **heading_describe(const struct subject *subject, const struct options *options);
/* Adds a line on the program's own wrappers, whose rows the reader would look for in vain. */
void heading_name_wrappers(struct subject *subject, const struct key_table *names);
/* Adds a line on the value that has been taken out of the subject. */
void heading_name_idle_threads(struct subject *subject, int64_t idle, const char *names);
void heading_free(char **heading);

#define HEADING_BASE "Base: "
#define HEADING_RESIDENT "Resident: "
#define HEADING_WARNING "Warning: "
