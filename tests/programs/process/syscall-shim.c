/* Preloaded after hprof, so its constructor runs first, and its syscall() comes next. */
#include <stdio.h>
#include <sys/syscall.h>

enum { ANSWER = -2 };

long syscall(long number, ...)
{
    return number == SYS_getuid ? ANSWER : -1;
}

__attribute__((constructor)) static void ask(void)
{
    /* Through a pointer, so that the compiler cannot bind the call to the definition above. */
    long (*volatile first)(long, ...) = syscall;
    puts(first(SYS_getuid) == ANSWER ? "the shim answered" : "the kernel answered");
}
