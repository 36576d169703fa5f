/* Stands in front of the calls by which a signal handler leaves what it has interrupted, to tell
 * exec.c. Each ends in a jump to libc's. As safe as the calls that they stand in for. */
#include "base/compiler.h"
#include "process/exec.h"
#include "process/next.h"

/* Under another name they are not `noreturn`, so they leave no frame. Each passes two arguments on,
 * however many it takes. */
#define DEFINE_JUMP(name)                                                            \
    EXPORT int wrapped_##name(void *target, int value) __asm__(#name);               \
    int wrapped_##name(void *target, int value)                                      \
    {                                                                                \
        exec_before_jump();                                                          \
        return ((int (*)(void *, int))next_function(WRAPPED_##name))(target, value); \
    }

DEFINE_JUMP(longjmp)
DEFINE_JUMP(_longjmp)
DEFINE_JUMP(siglongjmp)
DEFINE_JUMP(__longjmp_chk)
DEFINE_JUMP(setcontext)
DEFINE_JUMP(pthread_exit)
