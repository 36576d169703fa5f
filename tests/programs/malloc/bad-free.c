/* Frees a large block twice, or a pointer that malloc never gave. Usage: bad-free double|invalid */
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    char *volatile block = malloc(1 << 21);
    if (argc == 2 && !strcmp(argv[1], "double"))
        free(block);
    else
        block += 4096;
    free(block);
    return 0;
}
