/* Shows a Python program's stacks in Python's terms. It needs no names of native code, and so runs
 * first and saves finding those of the interpreter. */
#pragma once

#include "report/cli/options.h"
#include "report/model/profile.h"

/* Replaces the profile by one whose stacks have only the view's frames. Totals stay the same. */
void python_apply_view(struct profile **profile, enum python_view view);
