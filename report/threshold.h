/* --threshold: turns growth into a failing exit status. */
#pragma once

#include "report/report.h"

/* Fails if the threshold's unit does not fit what is measured. */
bool threshold_fits(const struct report *report, struct error *error);

/* Says on stderr whether a total grew by more than the threshold, and beyond sampling noise. */
bool threshold_is_exceeded(const struct report *report);
