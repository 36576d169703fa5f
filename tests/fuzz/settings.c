/* Environment entries, one on each line. A refused one is explained, and changes nothing. */
#include "fuzz.h"

#include "base/settings.h"

enum { COMPLAINT_BYTES = 200 };

static void check_entry(const char *entry)
{
    struct settings parsed = settings_defaults();
    unsigned char before[sizeof parsed];
    memcpy(before, &parsed, sizeof parsed);
    char complaint[COMPLAINT_BYTES] = "";
    if (!settings_parse(&parsed, entry, complaint, sizeof complaint)) {
        REQUIRE(strlen(complaint) > 0);
        REQUIRE(memcmp(before, (const unsigned char *)&parsed, sizeof before) == 0);
    }
    REQUIRE(parsed.cpu_frequency_hz > 0 && parsed.leak_pointer_alignment_bytes > 0);
    REQUIRE(parsed.release_rate >= 0 && parsed.continuous_interval_ns >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *entry = fuzz_text((const uint8_t *)line, strlen(line));
        check_entry(entry);
        free(entry);
    }
    free(text);
    return 0;
}
