/* Prints the file that defines malloc, then "own" or "libc" for where the blocks of malloc and new
 * come from. It leaks them, so that a leak checker can show that it is on. */
#include "../workloads/workload.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>

int main()
{
    constexpr size_t block_count = 1000, block_bytes = KIB;
    Dl_info definition;
    require(dladdr(dlsym(RTLD_DEFAULT, "malloc"), &definition), "finding malloc");
    void *symbol = dlsym(dlopen(LIBC_SO, RTLD_LAZY), "mallinfo2");
    require(symbol != nullptr, "finding libc's mallinfo2");
    auto libc_usage = reinterpret_cast<decltype(&mallinfo2)>(symbol);

    size_t before = libc_usage().uordblks;
    for (size_t i = 0; i < block_count; i++) {
        escape(malloc(block_bytes));
        escape(new char[block_bytes]);
    }
    bool libc_grew = libc_usage().uordblks >= before + block_count * block_bytes;
    printf("%s\n%s\n", definition.dli_fname, libc_grew ? "libc" : "own");
    return fflush(stdout);
}
