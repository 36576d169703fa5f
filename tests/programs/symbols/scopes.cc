// Every kind of C++ function. With -DPLACEMENT=noinline each has an ELF symbol; with always_inline
// only DWARF names it.
#include <map>
#include <string>

#ifndef PLACEMENT
#define PLACEMENT always_inline
#endif
#define PLACED __attribute__((PLACEMENT))

volatile long sink;

namespace shop
{
static inline PLACED void file_local(long value)
{
    sink = value + 1;
}

namespace
{
struct Hidden {
    PLACED void method(long value) const
    {
        sink = value + 2;
    }
    PLACED void operator<<(long value) const
    {
        sink = value + 3;
    }
};

template <typename T> inline PLACED void generic(T value)
{
    sink = value + 4;
}
} // namespace

template <typename T> struct Cart {
    PLACED void operator()(T value)
    {
        sink = value + 5;
    }
};

__attribute__((noinline)) void checkout(long count)
{
    struct Local {
        static PLACED void run(long value)
        {
            sink = value + 6;
        }
    };
    auto first = [&](long value) PLACED { sink = value + count; };
    auto second = [&](long value) PLACED { sink = value * count; };
    file_local(sink);
    Hidden().method(sink);
    Hidden() << sink;
    generic(sink);
    Cart<long>()(sink);
    Local::run(sink);
    first(sink);
    second(sink);
}
} // namespace shop

int main(int argc, char **argv)
{
    std::map<std::string, int> counts;
    counts[argv[0]]++;
    shop::checkout(argc + counts.size());
}
