/* Where this library stands among those that define malloc. Safe anywhere. */
#pragma once

#include <stdbool.h>

/* True when libc comes first, as it does if a plugin has brought this library in. */
bool libc_serves_malloc(void);
