/* wrong-frees WAY BYTES: prints a pointer, frees it wrongly, and then makes the caches flush. */
#include "shapes.h"

#include <errno.h>
#include <malloc.h>

static void *free_once(void *block)
{
    free(block);
    return NULL;
}

static void *free_twice(void *block)
{
    free(escaped(block));
    free(escaped(block));
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *way = argv[1];
    size_t bytes = strtoul(argv[2], NULL, 10);
    if (!strcmp(way, "aligned_alloc")) {
        void *block = escaped(aligned_alloc(bytes, 48));
        return printf("%s\n", block ? "a block" : strerror(errno)) < 0;
    }
    /* Live neighbours keep the page in use, and stdio's buffer is made before anything is freed. */
    char *before = escaped(malloc(bytes)), *block = escaped(malloc(bytes)),
         *other = escaped(malloc(bytes));
    escaped(malloc(bytes));
    block += !strcmp(way, "interior") ? 16 : !strcmp(way, "misaligned") ? 1 : 0;
    printf("%p\n", (void *)block);
    fflush(stdout);
    if (!strcmp(way, "at-once")) {
        free_twice(block);
        _exit(0);
    } else if (!strcmp(way, "later")) {
        free(escaped(block));
        free(other);
        free(escaped(block));
    } else if (!strcmp(way, "twice-by-another-thread")) {
        pthread_join(start_thread(free_twice, block), NULL);
    } else if (!strcmp(way, "once-by-each-thread")) {
        free(escaped(block));
        pthread_join(start_thread(free_once, escaped(block)), NULL);
    } else {
        free(block);
    }
    malloc_trim(0);
    return !escaped(before);
}
