/* gperftools' controls on the allocator: writable properties and giving memory back. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False if the name is not that of a writable property. */
bool tuning_read(const char *name, size_t *value);
