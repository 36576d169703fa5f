/* A zlib that aborts as soon as it is used. */
#include <stdlib.h>

void deflate(void)
{
    abort();
}

void deflateEnd(void) __attribute__((alias("deflate")));
void deflateInit2_(void) __attribute__((alias("deflate")));
