/* footprint SHAPE: uses memory in one of the ways that servers do, and prints the resident size as
 * JSON. Shapes have fixed sizes, whatever the scale. */
#include "resident.h"

#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>

struct link {
    struct link *next;
};

static void *filled(size_t bytes)
{
    return allocated(memset(allocated(malloc(bytes)), 1, bytes));
}

static struct link *list_new(size_t total_bytes, size_t block_bytes)
{
    struct link *list = NULL;
    for (size_t left = total_bytes / block_bytes; left > 0; left--) {
        struct link *block = filled(block_bytes);
        block->next = list;
        list = block;
    }
    return list;
}

static void list_delete(struct link *list)
{
    for (struct link *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static sem_t work_done;
static void (*thread_work)(uint64_t random);

static void *work_then_sleep(void *index)
{
    thread_work((uintptr_t)index);
    sem_post(&work_done);
    for (;;)
        pause();
    return NULL;
}

/* Returns when all have done their work. They live on. */
static void start_threads(size_t count, size_t at_once, void (*work)(uint64_t random))
{
    thread_work = work;
    for (size_t started = 0; started < count;) {
        pthread_t thread;
        for (size_t i = 0; i < at_once; i++)
            require(!pthread_create(&thread, NULL, work_then_sleep, (void *)started++), "a thread");
        for (size_t left = at_once; left > 0;)
            left -= sem_wait(&work_done) == 0;
    }
}

static void serve_one_request(uint64_t random)
{
    enum { SESSION_BYTES = 200, BLOCKS = 200, MIN_BYTES = 16, MAX_BYTES = 32 * KIB };
    void *blocks[BLOCKS];
    filled(SESSION_BYTES);
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = filled(random_size(&random, MIN_BYTES, MAX_BYTES));
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

static size_t idle_threads(void)
{
    enum { THREADS = 250 };
    start_threads(THREADS, 1, serve_one_request);
    return resident_bytes();
}

static size_t idle_threads_trimmed(void)
{
    idle_threads();
    malloc_trim(0);
    return resident_bytes();
}

static void pass_blocks(uint64_t random)
{
    enum { SLOTS = 4096, BLOCKS = 20000, MIN_BYTES = 16, MAX_BYTES = 4 * KIB };
    static _Atomic(void *) slots[SLOTS];
    for (size_t left = BLOCKS; left > 0; left--) {
        void *block = filled(random_size(&random, MIN_BYTES, MAX_BYTES));
        /* Pairs with the same exchange on the thread that takes the block. */
        free(atomic_exchange(&slots[random_below(&random, SLOTS)], block));
    }
}

static size_t passing_threads(void)
{
    enum { THREADS = 200 };
    start_threads(THREADS, THREADS, pass_blocks);
    return resident_bytes();
}

/* Some dense small blocks come first, as in any program. An allocator may conclude too much. */
static void start_up(void)
{
    enum { TOTAL_BYTES = 4 * MIB, BLOCK_BYTES = 128 };
    list_new(TOTAL_BYTES, BLOCK_BYTES);
}

static size_t barely_used_buffers(void)
{
    enum { BUFFERS = 250, BUFFER_BYTES = 256 * KIB, USED_BYTES = 2 * KIB };
    start_up();
    for (size_t i = 0; i < BUFFERS; i++)
        escape(memset(allocated(malloc(BUFFER_BYTES)), 1, USED_BYTES));
    return resident_bytes();
}

static size_t sparse_tables(void)
{
    enum { TABLES = 16, TABLE_BYTES = 32 * MIB, STRIDE_BYTES = 2 * MIB };
    start_up();
    for (size_t i = 0; i < TABLES; i++) {
        char *table = allocated(calloc(1, TABLE_BYTES));
        for (size_t offset = 0; offset < TABLE_BYTES; offset += STRIDE_BYTES)
            table[offset] = 1;
        escape(table);
    }
    return resident_bytes();
}

static size_t fiber_stacks(void)
{
    enum { FIBERS = 1900, DATA_BYTES = 256 * KIB, STACK_BYTES = 256 * KIB, USED_BYTES = 8 * KIB };
    for (size_t i = 0; i < FIBERS; i++) {
        filled(DATA_BYTES);
        char *stack = allocated(malloc(STACK_BYTES));
        escape(memset(stack + STACK_BYTES - USED_BYTES, 1, USED_BYTES));
    }
    return resident_bytes();
}

static size_t refilled_then_idle(void)
{
    enum { TOTAL_BYTES = 300 * MIB, ROUNDS = 2, IDLE_S = 5 };
    for (size_t round = 0; round < ROUNDS; round++)
        list_delete(list_new(TOTAL_BYTES, MIB));
    sleep(IDLE_S);
    return resident_bytes();
}

static size_t array_after_small_blocks(void)
{
    enum { KEPT_BYTES = 400 * MIB, PASSING_BYTES = 380 * MIB, BLOCK_BYTES = 2 * KIB };
    void *kept = list_new(KEPT_BYTES, BLOCK_BYTES);
    list_delete(list_new(PASSING_BYTES, BLOCK_BYTES));
    free(filled(PASSING_BYTES));
    list_delete(kept);
    return peak_resident_bytes();
}

static size_t survivors_trimmed(void)
{
    enum { BLOCKS = 2000000, BLOCK_BYTES = 200, SURVIVOR_ONE_IN = 100 };
    struct link *block = list_new((size_t)BLOCKS * BLOCK_BYTES, BLOCK_BYTES);
    for (size_t i = 0; block; i++) {
        struct link *next = block->next;
        if (i % SURVIVOR_ONE_IN)
            free(block);
        block = next;
    }
    malloc_trim(0);
    return resident_bytes();
}

/* As a cache whose entries get longer. Each round replaces most of them. */
static size_t drifting_sizes(void)
{
    enum { SLOTS = 100000, ROUNDS = 8, FIRST_BYTES = 100, STEP_BYTES = 300, SPREAD_BYTES = 200 };
    void **slots = slots_new(SLOTS);
    uint64_t random = 0;
    for (size_t step = 0; step < (size_t)ROUNDS * SLOTS; step++) {
        void **slot = &slots[random_below(&random, SLOTS)];
        free(*slot);
        *slot =
            filled(FIRST_BYTES + step / SLOTS * STEP_BYTES + random_below(&random, SPREAD_BYTES));
    }
    escape(slots);
    return peak_resident_bytes();
}

static const struct {
    const char *name;
    size_t (*run)(void);
} shapes[] = {
    {"idle-threads", idle_threads},
    {"idle-threads-trimmed", idle_threads_trimmed},
    {"passing-threads", passing_threads},
    {"barely-used-buffers", barely_used_buffers},
    {"sparse-tables", sparse_tables},
    {"fiber-stacks", fiber_stacks},
    {"refilled-then-idle", refilled_then_idle},
    {"array-after-small-blocks", array_after_small_blocks},
    {"survivors-trimmed", survivors_trimmed},
    {"drifting-sizes", drifting_sizes},
};

int main(int argc, char **argv)
{
    sem_init(&work_done, 0, 0);
    for (size_t i = 0; argc == 2 && i < sizeof shapes / sizeof *shapes; i++) {
        if (!strcmp(argv[1], shapes[i].name))
            return printf("{\"resident_bytes\": %zu}\n", shapes[i].run()) < 0;
    }
    require(0, "there is no such shape");
}
