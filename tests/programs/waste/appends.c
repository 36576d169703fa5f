/* appends STEP COUNT ROUNDS: grows buffers by equal steps, and prints how many bytes realloc
 * copied. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long step = strtol(argv[argc - 3], NULL, 10), count = strtol(argv[argc - 2], NULL, 10);
    long copied = 0;
    for (long rounds = strtol(argv[argc - 1], NULL, 10); rounds > 0; rounds--) {
        char *buffer = NULL;
        for (long used = 0; used < step * count; used += step) {
            volatile uintptr_t before = (uintptr_t)buffer;
            char *grown = realloc(buffer, used + step);
            if (!grown)
                abort();
            buffer = grown;
            copied += before != (uintptr_t)buffer ? used : 0;
        }
        free(buffer);
    }
    return printf("%ld\n", copied) < 0;
}
