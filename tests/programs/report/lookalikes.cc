/* Functions that are named like the standard library's or like allocators, and are neither. */
#include <cstdlib>
#include <vector>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;

namespace core
{
NOINLINE void load(size_t bytes)
{
    free(kept = malloc(bytes));
    kept = nullptr;
}
} // namespace core

NOINLINE int onReallocationEvent(size_t bytes)
{
    free(kept = malloc(bytes));
    return 0;
}

NOINLINE void test_realloc(size_t bytes)
{
    free(kept = malloc(bytes));
    kept = nullptr;
}

NOINLINE void *dbMallocRaw(size_t bytes)
{
    return kept = malloc(bytes);
}

NOINLINE void fill_vector()
{
    std::vector<int> local(5000);
    kept = local.data();
    kept = nullptr;
}

#ifdef WITH_EARLIER_LAMBDA
NOINLINE void earlier()
{
    []() NOINLINE { kept = nullptr; }();
}
#endif

NOINLINE void render()
{
    []() NOINLINE {
        free(kept = malloc(7000));
        kept = nullptr;
    }();
    kept = nullptr;
}

int main()
{
    core::load(1000);
    onReallocationEvent(2000);
    test_realloc(3000);
    free(dbMallocRaw(4000));
    fill_vector();
    render();
}
