#include "base/own_memory.h"
#include "base/own_table.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sys/resource.h>

enum { THREADS = 4, ADDS = 50000, ALL = THREADS * ADDS };

static struct own_table table;
static atomic_uint used = 1;

static void add_bytes(uintptr_t start, uintptr_t end, void *sum)
{
    *(size_t *)sum += end - start;
}

static size_t own_bytes(void)
{
    size_t sum = 0;
    own_memory_each(add_bytes, &sum);
    return sum;
}

static void *add_many(void *unused)
{
    for (int i = 0; i < ADDS; i++) {
        uint32_t index = own_table_add(&table, &used, SIZE_MAX, sizeof(uint64_t));
        *(uint64_t *)own_table_at(&table, index, sizeof(uint64_t)) += index;
    }
    return unused;
}

Test(own_table, grows_with_use_while_threads_add_and_frees_it_all)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, add_many, NULL);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    size_t wrong = 0;
    for (uint32_t index = 0; index <= ALL; index++)
        wrong += *(uint64_t *)own_table_at(&table, index, sizeof(uint64_t)) != index;
    cr_assert_eq(wrong, 0);
    cr_assert_leq(own_bytes(), 2 * sizeof(uint64_t) * ALL);
    cr_assert_null(own_table_find(&table, 2 * ALL, sizeof(uint64_t)));
    own_table_free(&table, sizeof(uint64_t));
    cr_assert_eq(own_bytes(), 0);
}

Test(own_table, grows_again_once_there_is_memory)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max});
    uint32_t refused = own_table_add(&table, &used, 2, 1);
    setrlimit(RLIMIT_AS, &limit);
    cr_assert_eq(refused, 0);
    cr_assert_eq(own_table_add(&table, &used, 2, 1), 1);
    cr_assert_eq(own_table_add(&table, &used, 2, 1), 0);
}
