/* Remembers which blocks were live, so that a later check can leave them out. */
#pragma once

#include "heapdump/leaks/findings.h"

/* The blocks that were live at some moment. */
struct leak_baseline;

/* On a side stack, one caller at a time. NULL after a message. */
struct leak_baseline *leak_baseline_record(void);
void leak_baseline_free(struct leak_baseline *baseline);

bool leak_baseline_has(const struct leak_baseline *baseline, const struct survey_block *block);
