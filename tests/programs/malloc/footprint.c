/* Uses memory in the way that its argument names, and prints a number: resident MiB, unless the
 * shape says otherwise. */
#include "shapes.h"

#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

static size_t field_kib(const char *path, const char *format)
{
    char line[256];
    size_t kib = 0;
    FILE *file = fopen(path, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file) && sscanf(line, format, &kib) != 1) {
    }
    fclose(file);
    return kib;
}

static sem_t work_done, never;
static void (*thread_work)(unsigned seed);

static void *work_then_sleep(void *index)
{
    thread_work((unsigned)(uintptr_t)index);
    sem_post(&work_done);
    for (;;)
        sem_wait(&never);
    return NULL;
}

static void start_threads(size_t count, size_t at_once, void (*work)(unsigned seed))
{
    thread_work = work;
    for (size_t started = 0; started < count;) {
        for (size_t i = 0; i < at_once; i++)
            start_thread(work_then_sleep, (void *)started++);
        for (size_t left = at_once; left > 0;)
            left -= sem_wait(&work_done) == 0;
    }
}

static size_t random_size(unsigned *seed, unsigned doublings)
{
    size_t least = (size_t)16 << rand_r(seed) % doublings;
    return least + rand_r(seed) % least;
}

static void serve_one_request(unsigned seed)
{
    void *blocks[200];
    filled(200);
    for (size_t i = 0; i < 200; i++)
        blocks[i] = filled(random_size(&seed, 11));
    for (size_t i = 0; i < 200; i++)
        free(blocks[i]);
}

static size_t idle_threads(void)
{
    start_threads(120, 1, serve_one_request);
    return resident_mib();
}

/* Few enough that their caches are within the bound for all threads. */
static size_t trimmed_threads(void)
{
    start_threads(16, 1, serve_one_request);
    malloc_trim(0);
    return resident_mib();
}

static void pass_blocks(unsigned seed)
{
    static _Atomic(void *) slots[4096];
    for (int left = 8000; left > 0; left--)
        free(atomic_exchange(&slots[rand_r(&seed) % 4096], filled(random_size(&seed, 8))));
}

static size_t passing_threads(void)
{
    start_threads(100, 100, pass_blocks);
    return resident_mib();
}

/* Dense small blocks come first, as in any program. An allocator may conclude too much. */
static void start_up(void)
{
    list_new(4 * MIB, 128);
}

static size_t barely_used_buffers(void)
{
    start_up();
    for (int i = 0; i < 500; i++)
        escaped(memset(escaped(malloc(256 * KIB)), 1, 2 * KIB));
    return resident_mib();
}

static void touch_sparsely(char *table, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += 2 * MIB)
        table[offset] = 1;
    escaped(table);
}

static size_t touch_tables(int zeroes)
{
    start_up();
    for (int i = 0; i < 8; i++) {
        char *table = escaped(zeroes ? calloc(1, 16 * MIB) : malloc(16 * MIB));
        touch_sparsely(table, 16 * MIB);
    }
    return resident_mib();
}

static size_t sparse_tables(void)
{
    return touch_tables(0);
}

static size_t sparse_zeroed_tables(void)
{
    return touch_tables(1);
}

/* Reading maps the kernel's page of zeros, which is no sign that a table is full. */
static size_t sparse_tables_that_are_read(void)
{
    for (int i = 0; i < 24; i++) {
        char *table = escaped(calloc(1, 16 * MIB));
        CHECK(!memchr(table, 1, 16 * MIB));
        touch_sparsely(table, 16 * MIB);
    }
    return resident_mib();
}

/* Tables that were full at first, and grow by a leap to a size that they hardly use. */
static size_t small_tables_grown_sparse(void)
{
    for (int i = 0; i < 4; i++) {
        char *table = escaped(realloc(filled(MIB), 200 * MIB));
        touch_sparsely(table, 200 * MIB);
    }
    return resident_mib();
}

static size_t mapped_tables_grown_sparse(void)
{
    for (int i = 0; i < 2; i++) {
        char *table = escaped(realloc(filled(20 * MIB), 40 * MIB));
        table = escaped(realloc(memset(table, 1, 40 * MIB), 400 * MIB));
        touch_sparsely(table, 400 * MIB);
    }
    return resident_mib();
}

/* The table gets the mapping that the allocator has learnt to keep. */
static size_t sparse_table_after_a_full_one(void)
{
    for (int round = 0; round < 3; round++)
        free(filled(40 * MIB));
    char *table = escaped(malloc(400 * MIB));
    touch_sparsely(table, 400 * MIB);
    escaped(filled(200 * MIB));
    return resident_mib();
}

static size_t sparse_table_beside_an_equal_full_block(void)
{
    escaped(filled(200 * MIB));
    touch_sparsely(escaped(malloc(200 * MIB)), 200 * MIB);
    return resident_mib();
}

static size_t zeroed_table_after_an_equal_full_block(void)
{
    free(filled(200 * MIB));
    touch_sparsely(escaped(calloc(200, MIB)), 200 * MIB);
    return resident_mib();
}

static void add_barely_used_buffer(size_t bytes)
{
    *(volatile char *)escaped(malloc(bytes)) = 1;
}

/* The first of them is resident, since it takes the place of the scratch block. */
static size_t barely_used_buffers_after_scratch_blocks(void)
{
    escaped(filled(100 * MIB));
    for (int i = 0; i < 8; i++) {
        free(filled(40 * MIB));
        add_barely_used_buffer(40 * MIB);
    }
    malloc_trim(0);
    return resident_mib();
}

static size_t barely_used_buffers_after_small_scratch(void)
{
    for (int i = 0; i < 100; i++) {
        list_delete(list_new(8 * MIB, 200));
        add_barely_used_buffer(2 * MIB);
    }
    malloc_trim(0);
    return resident_mib();
}

/* The peak. */
static size_t full_zeroed_table_after_a_freed_block(void)
{
    void *table = NULL;
    for (int round = 0; round < 4; round++) {
        free(table);
        free(filled(150 * MIB));
        table = escaped(memset(escaped(calloc(150, MIB)), 1, 150 * MIB));
    }
    return field_kib("/proc/self/status", "VmHWM: %zu") / KIB;
}

static size_t sparse_tables_after_zeroed_cycles(void)
{
    for (int round = 0; round < 6; round++)
        free(filled(40 * MIB));
    for (int round = 0; round < 10; round++)
        free(escaped(memset(escaped(calloc(40, MIB)), 1, 40 * MIB)));
    escaped(filled(40 * MIB));
    for (int i = 0; i < 8; i++)
        touch_sparsely(escaped(malloc(40 * MIB)), 40 * MIB);
    escaped(filled(200 * MIB));
    return resident_mib();
}

static long page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

/* Prints the page faults of ten late rounds. */
static size_t cycles_beside_a_half_used_block(void)
{
    for (int round = 0; round < 3; round++)
        free(filled(40 * MIB));
    escaped(memset(escaped(malloc(40 * MIB)), 1, 20 * MIB));
    for (int round = 0; round < 8; round++)
        free(filled(40 * MIB));
    long before = page_faults();
    for (int round = 0; round < 10; round++)
        free(filled(40 * MIB));
    return (size_t)(page_faults() - before);
}

static size_t faults_of_an_aligned_pool(void)
{
    enum { BUFFERS = 500, ROUNDS = 20, BYTES = 256 * 1024, STRIDE = 7 };
    static void *pool[BUFFERS];
    long before = 0;
    for (int i = 0; i < ROUNDS * BUFFERS; i++) {
        before = i == BUFFERS ? page_faults() : before;
        void **slot = &pool[i * STRIDE % BUFFERS];
        free(*slot);
        *slot = escaped(memset(escaped(aligned_alloc(BYTES, BYTES)), 1, BYTES));
    }
    return (size_t)(page_faults() - before);
}

static size_t barely_used_buffers_after_a_freed_block(void)
{
    free(filled(300 * MIB));
    malloc_trim(0);
    for (int i = 0; i < 200; i++)
        add_barely_used_buffer(MIB);
    return resident_mib();
}

static size_t full_and_barely_used_buffers_in_turn(void)
{
    for (int i = 0; i < 100; i++) {
        filled(2000000);
        add_barely_used_buffer(2000000);
    }
    return resident_mib();
}

static size_t buffers_grown_side_by_side(void)
{
    enum { BUFFERS = 8, STEP_BYTES = 4096 };
    static char *buffers[BUFFERS];
    for (size_t bytes = 0; bytes < 30000000; bytes += STEP_BYTES) {
        for (int i = 0; i < BUFFERS; i++) {
            buffers[i] = escaped(realloc(buffers[i], bytes + STEP_BYTES));
            CHECK(!bytes || (buffers[i][0] == i + 1 && buffers[i][bytes - 1] == i + 1));
            memset(buffers[i] + bytes, i + 1, STEP_BYTES);
        }
    }
    return resident_mib();
}

static size_t many_buffers_grown_past_the_small_sizes(void)
{
    enum { BUFFERS = 5000, STEP_BYTES = 4096 };
    static char *buffers[BUFFERS];
    for (size_t bytes = 0; bytes < 65000; bytes += STEP_BYTES) {
        for (int i = 0; i < BUFFERS; i++) {
            buffers[i] = escaped(realloc(buffers[i], bytes + STEP_BYTES));
            memset(buffers[i] + bytes, 1, STEP_BYTES);
        }
    }
    return resident_mib();
}

/* KiB beyond the request, for a caller that grows by an eighth itself, as Python's BytesIO does. */
static size_t room_added_to_planned_growth(void)
{
    enum { BUFFERS = 400, FIRST_BYTES = 400000, BYTES = FIRST_BYTES / 8 * 9 };
    char *buffers[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = escaped(malloc(FIRST_BYTES));
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = escaped(realloc(buffers[i], BYTES));
    size_t bytes = 0;
    for (int i = BUFFERS - 100; i < BUFFERS; i++)
        bytes += malloc_usable_size(buffers[i]) - BYTES;
    return bytes / 100 / KIB;
}

static size_t bursts_of_doubling_sizes(void)
{
    for (int burst = 0; burst < 8; burst++)
        list_delete(list_new(200 * MIB, (size_t)8500 << burst % 4));
    return field_kib("/proc/self/status", "VmHWM: %zu") / KIB;
}

static size_t widely_aligned_blocks(void)
{
    enum { BYTES = 1100000 };
    for (int i = 0; i < 200; i++)
        escaped(memset(memalign(MIB, BYTES), 1, BYTES));
    return resident_mib();
}

static size_t big_blocks_shrunk_by_a_class(void)
{
    for (int i = 0; i < 12000; i++)
        CHECK(escaped(realloc(filled(65536), 52600)));
    return resident_mib();
}

static size_t aligned_blocks_just_over_a_power_of_two(void)
{
    enum { BYTES = 16384 + 512 };
    for (size_t i = 0; i < 300 * MIB / BYTES; i++)
        escaped(memset(aligned_alloc(512, BYTES), 1, BYTES));
    return resident_mib();
}

/* The program may now wait in a call that hprof cannot see. */
static size_t half_freed_without_a_wait(void)
{
    enum { BLOCKS = 20 };
    void *blocks[BLOCKS];
    filled(200 * MIB);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = filled(9 * MIB);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return resident_mib();
}

static size_t barely_used_buffers_doubled(void)
{
    enum { BUFFERS = 100 };
    static char *buffers[BUFFERS];
    for (size_t bytes = 512 * KIB; bytes <= 4 * MIB; bytes *= 2) {
        for (int i = 0; i < BUFFERS; i++) {
            buffers[i] = escaped(realloc(buffers[i], bytes));
            CHECK(bytes == 512 * KIB || (buffers[i][0] == 1 && buffers[i][bytes / 2 - 1] == 2));
            buffers[i][0] = 1;
            buffers[i][bytes - 1] = 2;
        }
    }
    return resident_mib();
}

static size_t fiber_stacks(void)
{
    for (int i = 0; i < 400; i++) {
        filled(256 * KIB);
        escaped(memset((char *)escaped(malloc(256 * KIB)) + 248 * KIB, 1, 8 * KIB));
    }
    return resident_mib();
}

/* The peak. */
static size_t array_after_small_blocks(void)
{
    list_new(100 * MIB, 2 * KIB);
    list_delete(list_new(95 * MIB, 2 * KIB));
    filled(95 * MIB);
    return field_kib("/proc/self/status", "VmHWM: %zu") / KIB;
}

static void keep_one_in(size_t count, struct link *block)
{
    for (size_t i = 0; block; i++) {
        struct link *next = block->next;
        if (i % count)
            free(block);
        block = next;
    }
}

static size_t trimmed_survivors(void)
{
    keep_one_in(100, list_new(120 * MIB, 200));
    malloc_trim(0);
    return resident_mib();
}

static size_t resident_after_lull(size_t expected_mib)
{
    for (int left = 8; left > 0 && resident_mib() > expected_mib; left--)
        usleep(1100 * 1000);
    return resident_mib();
}

/* The burst leaves as many blocks free as there were at the trim. */
static size_t lull_after_a_second_burst(void)
{
    keep_one_in(16, list_new(64 * MIB, 1000));
    malloc_trim(0);
    list_delete(list_new(48 * MIB, 1000));
    return resident_after_lull(32);
}

/* Scratch blocks refill the same sparse pages while the heap grows. Gives the MiB that they fault
 * in again. */
static size_t refaults_of_scratch_blocks(void)
{
    keep_one_in(16, list_new(16 * MIB, 1000));
    long faults = 0;
    for (int round = 0; round < 8; round++) {
        list_new(24 * MIB, 128);
        struct rusage before, after;
        getrusage(RUSAGE_SELF, &before);
        list_delete(list_new(14 * MIB, 1000));
        getrusage(RUSAGE_SELF, &after);
        faults += after.ru_minflt - before.ru_minflt;
    }
    return (size_t)faults * getpagesize() / MIB;
}

/* At first each kernel page has a survivor. Few bytes are freed then, but three pages in four. */
static size_t lull_after_survivors_die(void)
{
    enum { COUNT = 48 * MIB / 64 };
    static void *survivors[COUNT / 64];
    size_t count = 0;
    for (struct link *block = list_new(48 * MIB, 64), *next; block; block = next) {
        next = block->next;
        if ((uintptr_t)block % (4 * KIB) || count == COUNT / 64)
            free(block);
        else
            survivors[count++] = block;
    }
    malloc_trim(0);
    for (size_t i = 0; i < count; i++) {
        if ((uintptr_t)survivors[i] % (16 * KIB))
            free(survivors[i]);
    }
    return resident_after_lull(24);
}

/* A quarter of 64 MiB stays, and is replaced twice over in random batches. Gives how much memory
 * its pages still take. */
static size_t pages_of_a_shrunk_heap(void)
{
    enum { BYTES = 512, COUNT = 16 * MIB / BYTES, BATCH = 2048 };
    static void *blocks[COUNT], *others[3 * COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        blocks[i] = filled(BYTES);
        for (size_t other = 0; other < 3; other++)
            others[3 * i + other] = filled(BYTES);
    }
    for (size_t i = 0; i < (size_t)3 * COUNT; i++)
        free(others[i]);
    unsigned seed = 1;
    for (int round = 0; round < 2 * COUNT / BATCH; round++) {
        for (size_t i = 0; i < BATCH; i++) {
            void **slot = &blocks[rand_r(&seed) % COUNT];
            free(*slot);
            *slot = NULL;
        }
        for (size_t i = 0; i < COUNT; i++)
            blocks[i] = blocks[i] ?: filled(BYTES);
    }
    malloc_trim(0);
    return resident_mib();
}

static size_t survivors_of_each_size(void)
{
    for (size_t size = 320; size <= 1024; size += size / 4)
        keep_one_in(16 * KIB / size, list_new(40 * MIB, size));
    return field_kib("/proc/self/status", "VmHWM: %zu") / KIB;
}

static size_t survivors_without_trimming(void)
{
    CHECK(mallopt(M_TRIM_THRESHOLD, -1));
    return survivors_of_each_size();
}

static size_t shrunk_blocks(void)
{
    for (int i = 0; i < 100; i++)
        CHECK(escaped(realloc(filled(2 * MIB), 1100 * KIB)));
    return resident_mib();
}

static size_t shrunk_small_blocks(void)
{
    for (int i = 0; i < 50000; i++)
        CHECK(escaped(realloc(filled(4000), 2100)));
    return resident_mib();
}

static size_t slightly_shrunk_blocks(void)
{
    for (int i = 0; i < 25000; i++)
        CHECK(escaped(realloc(filled(20000), 15500)));
    return resident_mib();
}

/* MiB that the kernel may take. Writing to them again is slow. */
static size_t offered_of_a_refilled_buffer(void)
{
    for (int round = 0; round < 5; round++)
        free(filled(28 * MIB));
    return field_kib("/proc/self/smaps_rollup", "LazyFree: %zu") / KIB;
}

/* As TLS records and the pages of a database are. */
static size_t powers_of_two_with_a_header(void)
{
    for (size_t bytes = (size_t)4 * KIB; bytes <= (size_t)32 * KIB; bytes *= 2)
        list_new(40 * MIB, bytes + 272);
    return resident_mib();
}

static size_t kept_after_small_steps(void)
{
    for (int i = 0; i < 70000; i++) {
        char *block = NULL;
        for (size_t size = 256; size <= 2700; size += size / 8)
            block = memset(escaped(realloc(block, size)), 1, size);
        escaped(block);
    }
    return resident_mib();
}

static size_t barely_used_zeroed_buffers(void)
{
    for (int i = 0; i < 6000; i++)
        escaped(memset(escaped(calloc(1, 64 * KIB)), 1, 64));
    return resident_mib();
}

/* How much asks for huge pages, which does not depend on whether the kernel has any free. */
static size_t huge_mib(void)
{
    char line[512];
    size_t kib = 0, total_kib = 0;
    FILE *file = fopen("/proc/self/smaps", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file)) {
        if (!strncmp(line, "Size:", 5))
            kib = strtoul(line + 5, NULL, 10);
        else if (!strncmp(line, "VmFlags:", 8) && strstr(line, " hg"))
            total_kib += kib;
    }
    fclose(file);
    return total_kib / KIB;
}

static size_t huge_mappings(void)
{
    list_new(32 * MIB, 128);
    list_new(32 * MIB, 8 * MIB);
    return huge_mib();
}

/* What huge_mib has gained a few seconds later. A survivor in each page keeps the sparse part in
 * use. */
static size_t huge_after_a_third_is_refilled(void)
{
    keep_one_in(60, list_new(48 * MIB, 256));
    malloc_trim(0);
    size_t before_mib = huge_mib();
    list_new(16 * MIB, 256);
    for (int round = 0; round <= 3; round++) {
        usleep(1100 * 1000);
        for (size_t bytes = 0; bytes < 4 * MIB; bytes += 256)
            free(escaped(malloc(256)));
    }
    return huge_mib() - before_mib;
}

/* Frees one page in sixteen of 64 MiB, and all of 32 MiB more. Gives huge_mib after a lull. */
static size_t huge_after_a_few_holes(void)
{
    struct link *list = list_new(64 * MIB, 1024);
    list_delete(list_new(32 * MIB, 1024));
    for (struct link *next; list; list = next) {
        next = list->next;
        if ((uintptr_t)list / ((size_t)16 * KIB) % 16 == 0)
            free(list);
    }
    for (int left = 3; left > 0; left--)
        usleep(1100 * 1000);
    return huge_mib();
}

/* The most of 128 equal buffers that start in one of the 64 cache lines of a 4 KiB page. */
static size_t most_in_one_set(size_t bytes)
{
    size_t counts[64] = {0}, most = 0;
    for (int i = 0; i < 128; i++) {
        size_t count = ++counts[(uintptr_t)escaped(malloc(bytes)) / 64 % 64];
        most = count > most ? count : most;
    }
    return most;
}

/* Maps pages where the heap would grow next. Returns how many of them kept their contents. */
static size_t mappings_in_the_way(void)
{
    enum { OBSTACLES = 64 };
    uintptr_t origins[] = {(uintptr_t)filled(64), (uintptr_t)filled(MIB)};
    char *pages[OBSTACLES];
    size_t count = 0;
    for (size_t i = 0; i < OBSTACLES; i++) {
        uintptr_t address = (origins[i % 2] & -(uintptr_t)MIB) + (3 + i / 2) * MIB;
        char *page = mmap((void *)address, 1, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (page != MAP_FAILED)
            *(pages[count++] = page) = 'x';
    }
    list_delete(list_new(48 * MIB, 500));
    list_delete(list_new(48 * MIB, MIB));
    malloc_trim(0);
    for (size_t i = 0; i < count; i++)
        CHECK(*pages[i] == 'x');
    return count;
}

#define SHAPE(name) \
    {               \
#name, name \
    }
static const struct {
    const char *name;
    size_t (*run)(void);
} shapes[] = {
    SHAPE(idle_threads),
    SHAPE(trimmed_threads),
    SHAPE(passing_threads),
    SHAPE(barely_used_buffers),
    SHAPE(sparse_tables),
    SHAPE(sparse_zeroed_tables),
    SHAPE(sparse_tables_after_zeroed_cycles),
    SHAPE(cycles_beside_a_half_used_block),
    SHAPE(faults_of_an_aligned_pool),
    SHAPE(sparse_table_beside_an_equal_full_block),
    SHAPE(barely_used_buffers_after_scratch_blocks),
    SHAPE(barely_used_buffers_after_small_scratch),
    SHAPE(full_zeroed_table_after_a_freed_block),
    SHAPE(slightly_shrunk_blocks),
    SHAPE(offered_of_a_refilled_buffer),
    SHAPE(small_tables_grown_sparse),
    SHAPE(mapped_tables_grown_sparse),
    SHAPE(barely_used_buffers_doubled),
    SHAPE(sparse_table_after_a_full_one),
    SHAPE(sparse_tables_that_are_read),
    SHAPE(zeroed_table_after_an_equal_full_block),
    SHAPE(barely_used_buffers_after_a_freed_block),
    SHAPE(full_and_barely_used_buffers_in_turn),
    SHAPE(buffers_grown_side_by_side),
    SHAPE(aligned_blocks_just_over_a_power_of_two),
    SHAPE(many_buffers_grown_past_the_small_sizes),
    SHAPE(room_added_to_planned_growth),
    SHAPE(bursts_of_doubling_sizes),
    SHAPE(widely_aligned_blocks),
    SHAPE(big_blocks_shrunk_by_a_class),
    SHAPE(half_freed_without_a_wait),
    SHAPE(fiber_stacks),
    SHAPE(array_after_small_blocks),
    SHAPE(trimmed_survivors),
    SHAPE(lull_after_a_second_burst),
    SHAPE(lull_after_survivors_die),
    SHAPE(pages_of_a_shrunk_heap),
    SHAPE(refaults_of_scratch_blocks),
    SHAPE(shrunk_blocks),
    SHAPE(survivors_of_each_size),
    SHAPE(shrunk_small_blocks),
    SHAPE(survivors_without_trimming),
    SHAPE(kept_after_small_steps),
    SHAPE(powers_of_two_with_a_header),
    SHAPE(barely_used_zeroed_buffers),
    SHAPE(huge_mappings),
    SHAPE(huge_after_a_few_holes),
    SHAPE(huge_after_a_third_is_refilled),
    SHAPE(mappings_in_the_way),
};

int main(int argc, char **argv)
{
    sem_init(&work_done, 0, 0);
    sem_init(&never, 0, 0);
    if (argc == 3)
        return printf("%zu\n", most_in_one_set(strtoul(argv[2], NULL, 10))) < 0;
    for (size_t i = 0; argc == 2 && i < sizeof shapes / sizeof *shapes; i++)
        if (!strcmp(argv[1], shapes[i].name))
            return printf("%zu\n", shapes[i].run()) < 0;
    return 2;
}
