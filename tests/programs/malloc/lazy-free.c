/* Has a free of its own, which looks up the next one when it is first called. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

void free(void *block)
{
    static __typeof__(free) *next;
    next = next ?: (__typeof__(next))dlsym(RTLD_NEXT, "free");
    next(block);
}

int main(void)
{
    free(malloc(100));
}
