/* As a library, stands for jemalloc's nallocx, with classes that are finer and coarser than
 * hprof's. As a program, prints what it is promised. */
#include <stdio.h>

size_t nallocx(size_t size, int flags);

#ifdef LIBRARY
void mallocx(void)
{
}

size_t nallocx(size_t size, int flags)
{
    return size < 8 ? 8 : 1 << 20;
}
#else
int main(void)
{
    printf("%zu %zu\n", nallocx(1, 0), nallocx(100, 0));
    return 0;
}
#endif
