/* Notices that the process's cgroup nears its memory limit, where the kernel would kill without
 * warning. For one thread at a time, on a side stack, but for memory_limit_wants_look. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether the heap has grown so much since the last reading that the next should not wait. */
bool memory_limit_wants_look(uint64_t heap_bytes);

/* True when the use has reached 90% of the limit, and then at each further 3%; again once it has
 * been below 80%. It reads the kernel's figures about once a second. */
bool memory_limit_has_come_closer(int64_t now_ns, uint64_t heap_bytes);
