/* libc's own malloc, which a plugin loaded with RTLD_DEEPBIND still reaches. Its blocks may be
 * passed to our free and realloc. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether it has ever had memory to hand out, and so whether a strange pointer can be its. */
bool libc_heap_is_used(void);

void *libc_heap_allocate(size_t size, size_t alignment);
void libc_heap_free(void *block);
size_t libc_heap_usable_size(void *block);
