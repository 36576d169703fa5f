/* Spreads every bit of a word over the whole result. Safe anywhere. */
#pragma once

#include <stdint.h>

/* 2^64 over the golden ratio. Its multiples spread evenly. */
#define HASH_GOLDEN_STEP UINT64_C(0x9e3779b97f4a7c15)

/* The finalizer of splitmix64. */
static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}
