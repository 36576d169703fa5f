/* Hashes names and line tables, 16 bytes a step. Equal hashes are taken for equal contents.
 * Safe anywhere. */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"

#include <stddef.h>
#include <string.h>

/* The constants keep a factor from being zero for any likely input. */
static inline uint64_t python_hash_pair(uint64_t hash, uint64_t first, uint64_t second)
{
    enum { HALF_BITS = 64 };
    unsigned __int128 product =
        (unsigned __int128)(first ^ HASH_GOLDEN_STEP) * (second ^ hash ^ ~HASH_GOLDEN_STEP >> 1);
    return (uint64_t)product ^ (uint64_t)(product >> HALF_BITS);
}

/* The bytes start on a multiple of 8, so a last partial word can be read whole. Each step has a key
 * of its own and waits for no other. */
ALWAYS_INLINE uint64_t python_hash_bytes(uint64_t hash, const uint8_t *data, size_t bytes)
{
    enum { WORD = sizeof(uint64_t), BYTE_BITS = 8 };
    uint64_t words[2] = {0}, sum = bytes, key = 0;
    size_t left = bytes;
    for (; left >= sizeof words; left -= sizeof words, data += sizeof words) {
        memcpy(words, data, sizeof words);
        sum += python_hash_pair(key += HASH_GOLDEN_STEP, words[0], words[1]);
    }
    uint64_t whole = 0, partial = 0;
    if (left >= WORD)
        memcpy(&whole, data, WORD);
    if (left % WORD) {
        memcpy(&partial, data + left / WORD * WORD, WORD);
        partial <<= (WORD - left % WORD) * BYTE_BITS;
    }
    return python_hash_pair(hash, sum + python_hash_pair(0, whole, partial), 0);
}
