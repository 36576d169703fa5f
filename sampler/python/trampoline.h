/* Recognises the stubs that `python -X perf` generates. They have no unwind tables, and only repeat
 * what the Python frames say. Safe in signal handlers. */
#pragma once

#include "sampler/stack/rule.h"

/* For an address in no module. The rule is of the kind RULE_FROM_SP. */
bool python_trampoline_rule(uintptr_t address, struct rule *rule);
