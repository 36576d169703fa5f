/* Names for the compiler extensions that the library uses. */
#pragma once

#define EXPORT __attribute__((visibility("default")))
/* On an extern variable: saves the load through the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
/* Starts a function on a cache line, so that its common path takes the fewest fetches, and keeps
 * gcc from replacing it with a jump to an equal one. */
#if __has_attribute(no_icf)
#define HOT_ENTRY __attribute__((aligned(64), no_icf))
#else
#define HOT_ENTRY __attribute__((aligned(64)))
#endif
/* gcc wants an alias to have its target's attributes; clang has no way to copy them. */
#if __has_attribute(copy)
#define ALIAS_OF(name) __attribute__((alias(#name), copy(name)))
#else
#define ALIAS_OF(name) __attribute__((alias(#name)))
#endif
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Holds a block's address in a register or on the stack up to here, for a leak scan that stops the
 * thread before. Earlier stores are not moved past it. */
#define KEEP_REACHABLE(block) __asm__ volatile("" : : "r"(block) : "memory")
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Gives the value. Where the guess is mostly right, the CPU goes on with that, and does not wait
 * for the value. The empty statements keep the compiler from undoing this. */
#define PREDICTED(value, guess)                  \
    ({                                           \
        __typeof__(value) result = (guess);      \
        bool is_wrong = result != (value);       \
        __asm__("" : "+r"(result));              \
        if (UNLIKELY(is_wrong)) {                \
            result = (value);                    \
            __asm__ volatile("" : "+r"(result)); \
        }                                        \
        result;                                  \
    })
