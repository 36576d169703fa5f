#pragma once

#include "resident.h"

#include <pthread.h>
#include <string.h>

enum { KIB = 1 << 10 };

#define CHECK(condition) \
    ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

struct link {
    struct link *next;
};

/* Hides the pointer's origin and use from the compiler. */
static inline void *escaped(void *block)
{
    __asm__ volatile("" : "+r"(block)::"memory");
    return block;
}

static inline void *filled(size_t bytes)
{
    void *block = escaped(malloc(bytes));
    CHECK(block);
    return escaped(memset(block, 1, bytes));
}

static inline struct link *list_new(size_t total_bytes, size_t block_bytes)
{
    struct link *list = NULL;
    for (size_t left = total_bytes / block_bytes; left > 0; left--) {
        struct link *block = filled(block_bytes);
        block->next = list;
        list = block;
    }
    return list;
}

static inline void list_delete(struct link *list)
{
    for (struct link *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

/* The second round teaches the allocator to keep the memory. */
static inline void fill_and_free_twice(size_t bytes)
{
    for (int round = 0; round < 2; round++)
        list_delete(list_new(bytes, 256 * KIB));
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}
