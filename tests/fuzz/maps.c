/* The library's reader of /proc/PID/maps. */
#include "fuzz.h"

#include "heapdump/scan/memory_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct memory_map map = {.pages.file = -1};
    REQUIRE(memory_map_parse(text, &map.mappings));
    if (map.mappings.bytes)
        for (const struct mapping *at = memory_map_begin(&map); at < memory_map_end(&map); at++)
            REQUIRE(at->start < at->end);
    memory_map_free(&map);
    free(text);
    return 0;
}
