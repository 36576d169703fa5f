/* Whether the leak checker sees every block. Safe anywhere. */
#pragma once

#include <stdbool.h>

/* From now on every block has a stack. For check.c. */
void leak_check_become_exact(void);

/* gperftools' HeapLeakChecker::IsActive. */
bool leak_check_is_exact(void);
