/* A container's spare capacity keeps old pointers. From the words around a block's first pointer,
 * this guesses which part of the block is in use. The tool, which knows the types, decides whether
 * the guess applies. */
#pragma once

#include "base/compiler.h"
#include "heapdump/scan/memory_map.h"

/* A vector is three words: its start, the end of its elements and that of its capacity. */
enum { VECTOR_START, VECTOR_FINISH, VECTOR_END, VECTOR_WORDS };

/* libstdc++'s deque has a map of chunks, the map's size, and two iterators. These are its pointers.
 */
enum { ITERATOR_CURRENT, ITERATOR_FIRST, ITERATOR_LAST, ITERATOR_NODE, ITERATOR_WORDS };
enum {
    DEQUE_MAP,
    DEQUE_START,
    DEQUE_FINISH = DEQUE_START + ITERATOR_WORDS,
    DEQUE_POINTERS = DEQUE_FINISH + ITERATOR_WORDS,
};

ALWAYS_INLINE void spare_trim_vector(const uintptr_t *words, struct address_range *used)
{
    if (words[VECTOR_START] == used->start && words[VECTOR_START] <= words[VECTOR_FINISH] &&
        words[VECTOR_FINISH] <= words[VECTOR_END] && words[VECTOR_END] <= used->end)
        used->end = words[VECTOR_FINISH];
}

static inline bool spare_is_iterator(const uintptr_t *words)
{
    return words[ITERATOR_FIRST] <= words[ITERATOR_CURRENT] &&
           words[ITERATOR_CURRENT] < words[ITERATOR_LAST];
}

/* False unless the words look like a deque. */
static inline bool spare_trim_deque(const uintptr_t *words, struct address_range *used)
{
    const uintptr_t *start = words + DEQUE_START, *finish = words + DEQUE_FINISH;
    const uintptr_t block = used->start;
    if (!spare_is_iterator(start) || !spare_is_iterator(finish) ||
        words[DEQUE_MAP] > start[ITERATOR_NODE] || start[ITERATOR_NODE] > finish[ITERATOR_NODE] ||
        start[ITERATOR_LAST] - start[ITERATOR_FIRST] !=
            finish[ITERATOR_LAST] - finish[ITERATOR_FIRST])
        return false;
    if (block == words[DEQUE_MAP])
        *used = (struct address_range){start[ITERATOR_NODE], finish[ITERATOR_NODE] + sizeof *words};
    if (block == start[ITERATOR_FIRST])
        used->start = start[ITERATOR_CURRENT];
    if (block == finish[ITERATOR_FIRST])
        used->end = finish[ITERATOR_CURRENT];
    return true;
}
