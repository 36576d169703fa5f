/* Greenlets take turns on one C stack, so what lies beyond the start of one is what another has
 * left there. Safe in signal handlers. */
#pragma once

#include "profile/module.h"

/* Whether the address is in the function that a greenlet begins with. The module may be NULL. */
bool python_begins_greenlet(const struct module *module, uintptr_t address);
