/* --threshold: a gate on a total's growth over its base or, with no base, on the total itself. */
#pragma once

#include "report/report.h"

/* Fails if the threshold's unit fits nothing that is measured. */
bool threshold_fits(const struct report *report, struct error *error);

/* Passes only what is within the threshold by more than sampling noise. Says on stderr why not. */
bool threshold_passes(const struct report *report);
