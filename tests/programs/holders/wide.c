/* More blocks than one chunk of the walk's queue has, long runs of leaves between them, and a block
 * whose first page cannot be read. Writes its holders to the argument. */
#include <hprof.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#pragma weak hprof_dump_holders

enum { CELLS = 100000, LEAVES_BETWEEN = 200 };

struct cell {
    long *first, *second;
};

struct cell **volatile dense, **volatile sparse;
void **volatile guarded;

static struct cell **make_cells(int one_in)
{
    struct cell **cells = calloc(CELLS, sizeof(void *));
    for (int i = 0; i < CELLS; i++) {
        cells[i] = calloc(1, sizeof **cells);
        if (i % one_in == 0)
            cells[i]->second = calloc(1, sizeof(long));
    }
    return cells;
}

int main(int argc, char **argv)
{
    size_t page_bytes = (size_t)getpagesize();
    dense = make_cells(1);
    sparse = make_cells(LEAVES_BETWEEN);
    guarded = aligned_alloc(page_bytes, 2 * page_bytes);
    guarded[page_bytes / sizeof *guarded] = calloc(1, 1);
    return argc != 2 || mprotect(guarded, page_bytes, PROT_NONE) || hprof_dump_holders(argv[1]);
}
