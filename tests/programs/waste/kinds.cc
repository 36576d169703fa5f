// One function for each kind of waste, and a look-alike without it. The argument scales the work.
#include <cstdlib>
#include <cstring>
#include <vector>

#define FRAME extern "C" __attribute__((noinline, noipa))

static void *volatile sink;

FRAME void temporary(int count)
{
    for (int i = 0; i < count; i++)
        free(sink = malloc(48 + i % 2 * 16));
}

FRAME void overlapping(int count)
{
    void *previous = nullptr;
    for (int i = 0; i < count; i++) {
        sink = malloc(56);
        free(previous);
        previous = sink;
    }
    free(previous);
}

// 1,024 ints take 11 blocks, and 1,023 of them are copied.
FRAME void regrowing()
{
    std::vector<int> numbers;
    for (int i = 0; i < 1024; i++)
        numbers.push_back(i); // NOLINT(performance-inefficient-vector-operation)
    sink = numbers.data();
}

FRAME void reserved()
{
    std::vector<int> numbers;
    numbers.reserve(1024);
    for (int i = 0; i < 1024; i++)
        numbers.push_back(i);
    sink = numbers.data();
}

// Copies 100 + 400 bytes.
FRAME void reallocating()
{
    void *block = nullptr;
    for (size_t size = 100; size <= 1600; size *= 4)
        sink = block = realloc(block, size);
    free(block);
}

// 99 steps. The first 7 grow by over an eighth, two of them by a usual factor, and 4 are doubted.
FRAME void appending()
{
    void *block = nullptr;
    for (size_t size = 1000; size <= 100000; size += 1000) {
        sink = malloc(size);
        free(block);
        block = sink;
    }
    free(block);
}

FRAME void replacing()
{
    void *block = nullptr;
    for (size_t i = 0; i < 100; i++) {
        sink = malloc(1000 + i % 4 * 10);
        free(block);
        block = sink;
    }
    free(block);
}

FRAME void *wrapped(size_t size)
{
    return sink = malloc(size);
}

FRAME void *helper(size_t size)
{
    return sink = wrapped(size);
}

FRAME void pairs()
{
    for (int i = 0; i < 100; i++) {
        void *first = helper(4000), *second = helper(4016);
        free(first);
        free(second);
    }
}

FRAME void oversized()
{
    free(sink = memset(malloc(1 << 20), 1, 100));
}

FRAME void filled()
{
    free(sink = memset(malloc(1 << 20), 1, 1 << 20));
}

int main(int argc, char **argv)
{
    int scale = argc > 1 ? atoi(argv[1]) : 1;
    for (int i = 0; i < 10; i++)
        oversized();
    for (int i = 0; i < 10; i++)
        filled();
    appending();
    replacing();
    pairs();
    for (int i = 0; i < 100 * scale; i++) {
        temporary(100);
        overlapping(100);
        regrowing();
        reserved();
        reallocating();
    }
}
