/* Spreads every bit of a word over the whole result. Safe anywhere. */
#pragma once

#include <stdint.h>

/* The finalizer of splitmix64. */
static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}
