/* As a library, stands for jemalloc. As a program, prints what nallocx promises. */
#include <stdio.h>

size_t nallocx(size_t size, int flags);

#ifdef LIBRARY
void mallocx(void)
{
}

size_t nallocx(size_t size, int flags)
{
    return size;
}
#else
int main(void)
{
    printf("%zu %zu\n", nallocx(1, 0), nallocx(100, 0));
    return 0;
}
#endif
