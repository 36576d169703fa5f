/* The parent loses a block and fills shared memory. Its child keeps blocks of its own in every kind
 * of inherited place, and loses one of the size in the first argument unless that is 0. With a
 * second argument it has a child in turn. Prints the child's page faults. */
#include "../leaks/case.h"

#include <sys/resource.h>
#include <sys/wait.h>

enum { SHARED_BYTES = 256 << 20, LARGE_WORDS = 1 << 20 };

struct link {
    struct link *volatile next;
};

static struct link *volatile chain, *volatile global;
static void *volatile *volatile large, *volatile *volatile shared;

NOINLINE void work_as_child(size_t lost_bytes)
{
    for (int i = 0; i < 20000; i++) /* past the blocks that are all sampled */
        free(sink = malloc(5000));
    global = calloc(1, 100);
    global->next = malloc(1 << 20);
    chain->next->next = malloc(200);
    large[LARGE_WORDS / 2] = malloc(300);
    shared[12345] = malloc(400);
    lose(lost_bytes ? malloc(lost_bytes) : NULL);
}

int main(int argc, char **argv)
{
    lose(malloc(456));
    chain = calloc(1, 64);
    chain->next = calloc(1, 6400);
    large = calloc(LARGE_WORDS, sizeof *large);
    shared = map_pages(SHARED_BYTES, MAP_SHARED | MAP_POPULATE);
    if (fork() == 0) {
        work_as_child(atol(argv[1]));
        int ends[2];
        REQUIRE(pipe(ends) == 0);
        if (argc > 2 && fork() == 0) {
            close(ends[1]);
            _exit((int)read(ends[0], ends, 1));
        }
        scrub();
        exit(0);
    }
    struct rusage usage;
    wait3(NULL, 0, &usage);
    printf("%ld\n", usage.ru_minflt);
    scrub();
    return 0;
}
