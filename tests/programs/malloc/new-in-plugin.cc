/* A plugin that checks how operator new fails: for an impossible size, and with no memory left. */
#include "../host/host.h"

#include <cstdint>
#include <new>
#include <sys/resource.h>
#include <vector>

static int handler_calls;
static void *volatile block;

static void give_up()
{
    handler_calls++;
    std::set_new_handler(nullptr);
}

template <typename Allocation> static void expect_bad_alloc(Allocation allocate)
{
    handler_calls = 0;
    std::set_new_handler(give_up);
    try {
        for (;;)
            CHECK((block = allocate()));
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 1);
    }
}

extern "C" void ask_too_much()
{
    static volatile size_t bytes = SIZE_MAX - 8;
    expect_bad_alloc([] { return operator new(bytes); });
    expect_bad_alloc([] {
        block = operator new(bytes, std::align_val_t(64));
        return nullptr;
    });
}

extern "C" void use_everything()
{
    /* The first exception allocates the runtime's thread-local data. */
    try {
        throw std::bad_alloc();
    } catch (const std::bad_alloc &) {
        handler_calls = 0;
    }
    const rlimit nothing_more = {0, RLIM_INFINITY};
    CHECK(!setrlimit(RLIMIT_AS, &nothing_more));
    expect_bad_alloc([] { return operator new(64); });
}

#ifdef PROGRAM
int main(int argc, char **)
{
    /* Like most programs, it uses a container, which brings in the runtime's ways to throw. */
    std::vector<int> numbers(argc);
    block = numbers.data();
    ask_too_much();
}
#endif
