// Two instances of a template leak, and then one line leaks blocks of two sizes by two calls.
#include <cstdlib>

static void *volatile sink;

template <int bytes> struct Pool {
    static __attribute__((noinline)) void get()
    {
        sink = malloc(bytes);
    }
};

static __attribute__((noinline)) void lose(size_t bytes)
{
    sink = malloc(bytes);
}

int main(int argc, char **)
{
    Pool<400>::get();
    Pool<90>::get();
    for (int i = 0; i < 2 * argc; i++)
        lose(10 * (size_t)argc), lose(30 * (size_t)argc);
    sink = nullptr;
}
