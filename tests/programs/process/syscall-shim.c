/* Preloaded after hprof, so its constructor runs first, and its syscall() comes next. */
#include <stdio.h>
#include <sys/syscall.h>

enum { ANSWER = -2 };

long shim_syscall(long number, ...)
{
    return number == SYS_getuid ? ANSWER : -1;
}

#if defined(BY_RESOLVER)
static __typeof__(&shim_syscall) choose(void)
{
    return shim_syscall;
}
long syscall(long number, ...) __attribute__((ifunc("choose")));
#elif defined(WITH_VERSIONS)
long other_syscall(void)
{
    return -1;
}
__asm__(".symver other_syscall, syscall@V1; .symver shim_syscall, syscall@@V3;"
        ".symver other_syscall, syscall@V2");
long syscall(long number, ...);
#else
long syscall(long number, ...) __attribute__((alias("shim_syscall")));
#endif

__attribute__((constructor)) static void ask(void)
{
    /* Through a pointer, so that the compiler cannot bind the call to the definition above. */
    long (*volatile first)(long, ...) = syscall;
    puts(first(SYS_getuid) == ANSWER ? "the shim answered" : "the kernel answered");
}
