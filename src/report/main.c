/* The hprof command. */
#include <stdio.h>

int main(void)
{
    puts("hprof " HPROF_VERSION);
    return 0;
}
