#include "profile/jit_code.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/os.h"
#include "base/os/readable.h"
#include "base/os/trusted_file.h"
#include "base/own_memory.h"
#include "base/period.h"
#include "base/side_stack.h"
#include "profile/perf_map_file.h"

#include <string.h>

enum { GRANULE_BYTES = 64, GRANULES = 65536 };

/* Functions often compile to the same bytes, so only the map tells that one has replaced another.
 * For each granule of code, this has the offset of the last line that covers it. Addresses share
 * entries, which only makes a frame be learnt again. */
static void *_Atomic last_lines;
static _Atomic uint32_t seen_bytes, read_bytes;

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

static uint32_t map_bytes_now(void)
{
    char path[PERF_MAP_PATH_BYTES];
    perf_map_path(path);
    return (uint32_t)size_min((size_t)file_version_at(path).bytes, UINT32_MAX);
}

struct jit_code jit_code_at(uintptr_t address)
{
    return (struct jit_code){jit_code_fingerprint(address), map_bytes_now()};
}

static _Atomic uint32_t *last_line_of(uintptr_t granule)
{
    return (_Atomic uint32_t *)last_lines + granule % GRANULES;
}

static void note_line(const struct perf_map_line *line, void *unused)
{
    (void)unused;
    uintptr_t first = line->start / GRANULE_BYTES;
    uintptr_t last = (line->start + line->bytes - 1) / GRANULE_BYTES;
    for (size_t i = 0; line->offset < UINT32_MAX && i <= size_min(last - first, GRANULES); i++)
        atomic_store_explicit(last_line_of(first + i), line->offset, memory_order_relaxed);
}

static void read_new_lines(void *unused)
{
    (void)unused;
    if (!own_memory_map_once(&last_lines, GRANULES * sizeof(uint32_t)))
        return;
    /* The map has been begun anew, as in the child of a fork. */
    if (seen_bytes < read_bytes) {
        note_line(&(struct perf_map_line){.bytes = UINTPTR_MAX}, NULL);
        read_bytes = 0;
    }
    char path[PERF_MAP_PATH_BYTES];
    perf_map_path(path);
    int descriptor = trusted_file_open(path);
    if (descriptor < 0)
        return;
    read_bytes = size_min(perf_map_each_line(descriptor, read_bytes, note_line, NULL), UINT32_MAX);
    descriptor_close(descriptor);
}

/* Once a millisecond. A time keeps other threads out, since a fork could leave a lock held. */
static void follow_map(void)
{
    static _Atomic int64_t next_look_ns;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    if (!period_take(&next_look_ns, now_ns, NS_PER_SECOND))
        return;
    uint32_t bytes = map_bytes_now();
    if (atomic_exchange(&seen_bytes, bytes) != bytes)
        side_stack_try(read_new_lines, NULL);
    next_look_ns = now_ns + NS_PER_MS;
}

bool jit_code_is_still_at(struct jit_code code, uintptr_t address)
{
    if (code.fingerprint != jit_code_fingerprint(address))
        return false;
    /* A runtime that had no map yet writes it late, if ever. */
    if (!code.map_bytes)
        return true;
    follow_map();
    return !last_lines || *last_line_of(address / GRANULE_BYTES) < code.map_bytes;
}
