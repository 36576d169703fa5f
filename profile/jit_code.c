#include "profile/jit_code.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/file_reading.h"
#include "base/os/os.h"
#include "base/os/readable.h"

#include <string.h>

/* Not by snprintf, which needs more stack than a capture may take. */
void jit_code_map_path(char path[JIT_MAP_PATH_BYTES])
{
    enum { DECIMAL = 10 };
    char digits[sizeof "2147483647"] = "", *first = digits + sizeof digits - 1;
    for (int id = os_process_id(); id > 0; id /= DECIMAL)
        *--first = (char)('0' + id % DECIMAL);
    stpcpy(stpcpy(stpcpy(path, "/tmp/perf-"), first), ".map");
}

/* The code before a return address is a call, whose target a JIT changes freely. */
uint32_t jit_code_fingerprint(uintptr_t address)
{
    uint64_t code[2] = {0};
    uintptr_t start = address + 1;
    size_t bytes = size_min(sizeof code, align_up(start + 1, os_page_bytes()) - start);
    if (!readable_check(&(struct readable_range){0}, start, bytes))
        return 0;
    memcpy(code, (const void *)start, bytes);
    return (uint32_t)hash_mix(hash_mix(code[0]) + code[1]) | 1;
}

struct jit_code jit_code_at(uintptr_t address)
{
    char path[JIT_MAP_PATH_BYTES];
    jit_code_map_path(path);
    size_t map_bytes = size_min((size_t)file_version_at(path).bytes, UINT32_MAX);
    return (struct jit_code){jit_code_fingerprint(address), (uint32_t)map_bytes};
}
