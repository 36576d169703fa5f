#pragma once

#define INLINED static inline __attribute__((always_inline))

extern volatile long sink;

INLINED long innermost(long value)
{
    sink = value * 3;
    return sink ^ value;
}

long other_unit(long value);
