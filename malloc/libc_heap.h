/* libc's own malloc, which dlsym and a plugin loaded with RTLD_DEEPBIND may still reach. Its blocks
 * may be passed to our free and realloc. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

extern void __tsan_acquire(void *address) __attribute__((weak));

/* ThreadSanitizer takes the reuse of a block for a race, unless the block is from its own malloc.
 * So in its programs that stands for libc's, and serves every request. */
static inline bool libc_heap_takes_all(void)
{
#ifdef MALLOC_UNDER_THREAD_SANITIZER
    return false;
#else
    return __tsan_acquire != NULL;
#endif
}

/* Call before that symbol changes. The other functions have `__libc_` names, which never do. */
void libc_heap_keep_usable_size(void);

/* libc sets it up at the first call, and takes no lock for that: it counts on pthread_create to
 * have allocated. So call this before threads can meet there. */
void libc_heap_prepare(void);

/* Whether it has ever had memory to hand out, and so whether a strange pointer can be its. */
bool libc_heap_is_used(void);
/* For those of a second libc, which would be handed to this one without hprof too. */
void libc_heap_expect_blocks(void);

void *libc_heap_allocate(size_t size, size_t alignment);
void libc_heap_free(void *block);
size_t libc_heap_usable_size(void *block);
