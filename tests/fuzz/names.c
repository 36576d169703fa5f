/* The shortening of demangled C++ and Rust names. */
#include "fuzz.h"

#include "report/symbolize/shorten.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *names[] = {fuzz_text(data, size), fuzz_text(data, size), fuzz_text(data, size)};
    looks_like_cxx_name(names[0]);
    shorten_cxx_name(names[0], false);
    shorten_cxx_name(names[1], true);
    shorten_rust_name(names[2]);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        REQUIRE(strlen(names[i]) <= size);
        free(names[i]);
    }
    return 0;
}
