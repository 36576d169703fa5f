/* Writes its holders to each argument in turn. `backlog` grows in between, and `fixed` does not. */
#include <hprof.h>
#include <stdlib.h>

#pragma weak hprof_dump_holders

struct job {
    struct job *next;
    char text[1000];
};

struct job *volatile backlog, *volatile fixed;

static void add(struct job *volatile *list, int count)
{
    while (count-- > 0) {
        struct job *job = calloc(1, sizeof *job);
        job->next = *list;
        *list = job;
    }
}

int main(int argc, char **argv)
{
    add(&fixed, 5000);
    for (int i = 1; i < argc; i++) {
        add(&backlog, 1000);
        if (hprof_dump_holders(argv[i]) != 0)
            return 1;
    }
    return 0;
}
