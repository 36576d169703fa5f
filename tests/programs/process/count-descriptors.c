/* Says how many descriptors it has beyond the standard three. */
#include <fcntl.h>
#include <stdio.h>

int main(void)
{
    enum { FIRST = 3, LIMIT = 1024 };
    int count = 0;
    for (int descriptor = FIRST; descriptor < LIMIT; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    fprintf(stderr, "inherited: %d\n", count);
    return 0;
}
