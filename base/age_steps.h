/* The ages by which a heap dump splits its live blocks. Younger blocks have no age. */
#pragma once

#include <stdint.h>

#define AGE_MS(count) (INT64_C(1000000) * (count))
#define AGE_S(count) (AGE_MS(1000) * (count))
#define AGE_MIN(count) (AGE_S(60) * (count))
#define AGE_H(count) (AGE_MIN(60) * (count))

static const int64_t age_steps_ns[] = {
    AGE_MS(100), AGE_MS(200), AGE_MS(500), AGE_S(1),    AGE_S(2),   AGE_S(3),
    AGE_S(5),    AGE_S(10),   AGE_S(20),   AGE_S(30),   AGE_MIN(1), AGE_MIN(2),
    AGE_MIN(5),  AGE_MIN(10), AGE_MIN(15), AGE_MIN(30), AGE_H(1),   AGE_H(2),
    AGE_H(6),    AGE_H(12),   AGE_H(24),   AGE_H(48),   AGE_H(168),
};
