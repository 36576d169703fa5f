#include "heapdump/leak/walker.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/fault_guard.h"
#include "base/os/os.h"
#include "base/settings.h"

/* A wide array is read a slice at a time, which keeps the work list short. */
#define SLICE_BYTES (4 * KIB)
/* An array's count takes a word, or the alignment of its elements. */
#define MAX_ARRAY_COOKIE_BYTES (4 * KIB)

typedef uintptr_t any_word __attribute__((aligned(1), may_alias));

void walker_start(struct walker *walker, const struct memory_map *map)
{
    uintptr_t low = 0, high = 0;
    survey_bounds(&low, &high);
    *walker = (struct walker){
        .map = map,
        .heap_start = low,
        .heap_bytes = high - low,
        .page_bytes = os_page_bytes(),
        .stride_bytes = (size_t)1 << log2_floor(settings.leak_pointer_alignment_bytes),
        .max_offset_bytes = settings.leak_max_pointer_offset_bytes == SETTING_UNSET
                                ? SIZE_MAX
                                : (size_t)settings.leak_max_pointer_offset_bytes,
    };
}

void walker_free(struct walker *walker)
{
    own_array_free(&walker->work);
}

ALWAYS_INLINE void push(uintptr_t start, uintptr_t end, void *context)
{
    struct walker *walker = context;
    struct own_array *work = &walker->work;
    if (LIKELY(work->capacity - work->bytes >= sizeof(struct address_range))) {
        work->bytes += sizeof(struct address_range);
    } else if (!own_array_extend(work, sizeof(struct address_range))) {
        walker->is_out_of_memory = true;
        return;
    }
    ((struct address_range *)(work->data + work->bytes))[-1] = (struct address_range){start, end};
}

static void push_used(uintptr_t start, uintptr_t end, void *walker)
{
    push(start, end, walker);
}

void walker_add_range(uintptr_t start, uintptr_t end, void *context)
{
    struct walker *walker = context;
    memory_map_each_used(walker->map, align_up(start, walker->stride_bytes), end, push_used,
                         walker);
}

ALWAYS_INLINE void add_block(struct walker *walker, const struct survey_block *block)
{
    if (UNLIKELY(block->size >= walker->page_bytes))
        walker_add_range(block->start, block->start + block->size, walker);
    else if (block->size >= sizeof(uintptr_t))
        push(block->start, block->start + block->size, walker);
}

void walker_add_block(struct walker *walker, const struct survey_block *block)
{
    add_block(walker, block);
}

void walker_add_own(struct walker *walker, const struct own_array *words)
{
    if (words->bytes)
        push((uintptr_t)words->data, (uintptr_t)words->data + words->bytes, walker);
}

/* `new T[0]` returns the end of a block that holds only the count. */
static bool is_empty_array(const struct survey_block *block)
{
    size_t size = block->size;
    return size >= sizeof(size_t) && size <= MAX_ARRAY_COOKIE_BYTES && !(size & (size - 1)) &&
           ((const size_t *)(block->start + size))[-1] == 0;
}

ALWAYS_INLINE bool keeps_alive(const struct walker *walker, uintptr_t address,
                               const struct survey_block *block)
{
    size_t offset = address - block->start;
    if (LIKELY(offset < block->size))
        return offset <= walker->max_offset_bytes;
    return offset == block->size && (offset == 0 || is_empty_array(block));
}

/* Reads the words that start in the range's first slice. A fault abandons this function at any
 * read, so the walker's state is in memory by then. */
static void read_slice(struct walker *walker, struct address_range range)
{
    if (UNLIKELY(range.end - range.start > SLICE_BYTES + sizeof(uintptr_t))) {
        push(range.start + SLICE_BYTES, range.end, walker);
        range.end = range.start + SLICE_BYTES + sizeof(uintptr_t) - walker->stride_bytes;
    }
    walker->reading_end = range.end;
    const uintptr_t heap_start = walker->heap_start, last = range.end - sizeof(uintptr_t);
    const size_t heap_bytes = walker->heap_bytes, stride_bytes = walker->stride_bytes;
    for (uintptr_t at = range.start; at <= last; at += stride_bytes) {
        atomic_signal_fence(memory_order_seq_cst); /* pairs with the fault guard's handler */
        uintptr_t word = *(const any_word *)at;
        struct survey_block block;
        if (word - heap_start < heap_bytes && survey_find(word, &block) &&
            keeps_alive(walker, word, &block) && walker->claim(&block, walker->context))
            add_block(walker, &block);
    }
}

static void read_all(void *context)
{
    struct walker *walker = context;
    struct own_array *work = &walker->work;
    for (;;) {
        while (work->bytes &&
               walker->prefetched_count - walker->taken_count < WALKER_PREFETCH_DEPTH) {
            work->bytes -= sizeof(struct address_range);
            struct address_range range = *(struct address_range *)(work->data + work->bytes);
            __builtin_prefetch((const void *)range.start);
            walker->prefetched[walker->prefetched_count++ % WALKER_PREFETCH_DEPTH] = range;
        }
        if (walker->taken_count == walker->prefetched_count)
            return;
        read_slice(walker, walker->prefetched[walker->taken_count++ % WALKER_PREFETCH_DEPTH]);
    }
}

void walker_run(struct walker *walker, walker_claim *claim, void *context)
{
    walker->claim = claim;
    walker->context = context;
    for (uintptr_t fault = 0; (fault = fault_guard_run(read_all, walker));) {
        uintptr_t next_page = align_up(fault + 1, walker->page_bytes);
        if (next_page < walker->reading_end && walker->reading_end - next_page <= SLICE_BYTES)
            push(next_page, walker->reading_end, walker);
    }
}
