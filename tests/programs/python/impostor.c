/* Exports what marks a Python of version VERSION, and aborts if hprof calls into it. */
#include <stdlib.h>

#ifndef VERSION
#define VERSION 0
#endif

const unsigned long Py_Version = VERSION;

void *PyGILState_GetThisThreadState(void)
{
    abort();
}

#ifdef FREE_THREADED
void _Py_DecRefShared(void)
{
}
#endif

int main(void)
{
    void *volatile block = malloc(1000);
    free(block);
#ifdef FREE_THREADED
    /* As the real one does. */
    if (getenv("PYTHONMALLOC"))
        return 1;
#endif
    return 0;
}
