/* Suppression files, whose patterns are then matched against the file's own text. */
#include "fuzz.h"

#include "heapdump/leaks/patterns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct own_array list = {0};
    REQUIRE(leak_patterns_parse((const char *)data, size, &list) <= size);
    char *text = fuzz_text(data, size);
    leak_patterns_match(&list, text);
    for (size_t at = 0; at < list.bytes; at += strlen(list.data + at) + 1) {
        char *pattern = fuzz_text((const uint8_t *)list.data + at, list.bytes - at);
        REQUIRE(*pattern);
        REQUIRE(leak_pattern_matches(pattern, pattern) || strpbrk(pattern, "^$"));
        free(pattern);
    }
    free(text);
    own_array_free(&list);
    return 0;
}
