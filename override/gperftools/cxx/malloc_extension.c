/* Class MallocExtension, over the functions of malloc_extension_c.h. Any thread. */
#include "heapdump/leaks/check.h"
#include "malloc/control.h"
#include "malloc/size_class.h"
#include "override/gperftools/cxx/abi.h"
#include "override/gperftools/cxx/heap_ranges.h"
#include "override/gperftools/cxx/system_memory.h"
#include "override/gperftools/heap_text.h"
#include "override/gperftools/include/gperftools/malloc_extension_c.h"

#include <stdlib.h>
#include <string.h>

/* The class has no data, so no member needs its `this`. */
#define THIS struct cxx_object *self __attribute__((unused))

struct free_list_info {
    size_t min_block_bytes, max_block_bytes, free_bytes;
    const char *kind;
};

static bool verify_all(THIS)
{
    return MallocExtension_VerifyAllMemory();
}

static bool verify_block(THIS, const void *block)
{
    return MallocExtension_VerifyMallocMemory(block);
}

static bool count_blocks(THIS, int *blocks, size_t *total, int *histogram)
{
    return MallocExtension_MallocMemoryStats(blocks, total, histogram);
}

static void summarize(THIS, char *buffer, int capacity)
{
    MallocExtension_GetStats(buffer, capacity);
}

static void write_samples(THIS, struct cxx_string *writer)
{
    char *text = heap_text_collect(heap_text_sampled);
    if (text)
        cxx_string_append(writer, text);
    free(text);
}

static void write_growth(THIS, struct cxx_string *writer)
{
    cxx_string_append(writer,
                      "%warn hprof records no growth stacks; a heap profile has peak_space.\n"
                      "heap profile:      0:        0 [     0:        0] @ growth\n");
}

static void visit_ranges(THIS, void *context, heap_range_visitor *visit)
{
    heap_ranges_each(visit, context);
}

static bool get_property(THIS, const char *name, size_t *value)
{
    return MallocExtension_GetNumericProperty(name, value);
}

static bool set_property(THIS, const char *name, size_t value)
{
    return MallocExtension_SetNumericProperty(name, value);
}

static void mark_idle(THIS)
{
    MallocExtension_MarkThreadIdle();
}

static void mark_busy(THIS)
{
    MallocExtension_MarkThreadBusy();
}

static struct cxx_object *get_system_allocator(THIS)
{
    return system_allocator_get();
}

static void set_system_allocator(THIS, struct cxx_object *allocator)
{
    system_allocator_set(allocator);
}

static void release_some(THIS, size_t bytes)
{
    MallocExtension_ReleaseToSystem(bytes);
}

static void release_all(THIS)
{
    MallocExtension_ReleaseFreeMemory();
}

static void set_release_rate(THIS, double rate)
{
    MallocExtension_SetMemoryReleaseRate(rate);
}

static double get_release_rate(THIS)
{
    return MallocExtension_GetMemoryReleaseRate();
}

static size_t estimate_size(THIS, size_t size)
{
    return MallocExtension_GetEstimatedAllocatedSize(size);
}

static size_t get_size(THIS, const void *block)
{
    return MallocExtension_GetAllocatedSize(block);
}

static MallocExtension_Ownership get_ownership(THIS, const void *pointer)
{
    return MallocExtension_GetOwnership(pointer);
}

static void list_free_memory(THIS, struct cxx_vector *lists)
{
    struct malloc_stats heap = malloc_read_stats();
    const struct free_list_info kinds[] = {
        {0, SMALL_MAX_BYTES, heap.cached_bytes, "tcmalloc.thread"},
        {0, SMALL_MAX_BYTES, heap.page_bytes, "tcmalloc.central"},
        {0, SIZE_MAX, heap.retained_bytes, "tcmalloc.page"},
        {0, SIZE_MAX, heap.released_bytes, "tcmalloc.page_unmapped"},
    };
    cxx_vector_assign(lists, kinds, sizeof kinds);
}

static void **read_no_stacks(THIS)
{
    return NULL;
}

static size_t get_cache_size(THIS)
{
    return MallocExtension_GetThreadCacheSize();
}

/* In the order of the vtable: the function, then the mangled name and parameters. */
#define VIRTUAL_FUNCTIONS(X)                                                                     \
    X(verify_all, 15VerifyAllMemoryEv)                                                           \
    X(verify_block, 15VerifyNewMemoryEPKv)                                                       \
    X(verify_block, 20VerifyArrayNewMemoryEPKv)                                                  \
    X(verify_block, 18VerifyMallocMemoryEPKv)                                                    \
    X(count_blocks, 17MallocMemoryStatsEPiPmS0_)                                                 \
    X(summarize, 8GetStatsEPci)                                                                  \
    X(write_samples, 13GetHeapSampleEPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE)      \
    X(write_growth, 19GetHeapGrowthStacksEPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE) \
    X(visit_ranges, 6RangesEPvPFvS0_PKN4base11MallocRangeEE)                                     \
    X(get_property, 18GetNumericPropertyEPKcPm)                                                  \
    X(set_property, 18SetNumericPropertyEPKcm)                                                   \
    X(mark_idle, 14MarkThreadIdleEv)                                                             \
    X(mark_busy, 14MarkThreadBusyEv)                                                             \
    X(get_system_allocator, 18GetSystemAllocatorEv)                                              \
    X(set_system_allocator, 18SetSystemAllocatorEP12SysAllocator)                                \
    X(release_some, 15ReleaseToSystemEm)                                                         \
    X(release_all, 17ReleaseFreeMemoryEv)                                                        \
    X(set_release_rate, 20SetMemoryReleaseRateEd)                                                \
    X(get_release_rate, 20GetMemoryReleaseRateEv)                                                \
    X(estimate_size, 25GetEstimatedAllocatedSizeEm)                                              \
    X(get_size, 16GetAllocatedSizeEPKv)                                                          \
    X(get_ownership, 12GetOwnershipEPKv)                                                         \
    X(list_free_memory, 16GetFreeListSizesEPSt6vectorINS_12FreeListInfoESaIS1_EE)                \
    X(read_no_stacks, 15ReadStackTracesEPi)                                                      \
    X(read_no_stacks, 25ReadHeapGrowthStackTracesEv)                                             \
    X(get_cache_size, 18GetThreadCacheSizeEv)                                                    \
    X(mark_idle, 25MarkThreadTemporarilyIdleEv)

/* Only subclasses need these names; other callers go through the vtable. */
#define AS_EXPORT(function, mangled) EXPORT_AS(_ZN15MallocExtension##mangled, function);
VIRTUAL_FUNCTIONS(AS_EXPORT)

CXX_DESTRUCTORS(15MallocExtension);
CXX_TYPE_INFO(15MallocExtension);

#define AS_SLOT(function, mangled) function,
EXPORT void *const _ZTV15MallocExtension[] = {NULL, (void *)&_ZTI15MallocExtension, destroy,
                                              destroy_and_delete, VIRTUAL_FUNCTIONS(AS_SLOT)};

static struct cxx_object own_instance = {_ZTV15MallocExtension + CXX_VTABLE_HEADER_WORDS};

/* Sequentially consistent, so that whoever gets an instance sees it constructed. */
static LEAK_ROOT struct cxx_object *_Atomic current_instance = &own_instance;
static LEAK_ROOT struct cxx_object *_Atomic displaced_instance;

EXPORT struct cxx_object *_ZN15MallocExtension8instanceEv(void)
{
    return current_instance;
}

/* Where hprof is preloaded over gperftools, that registers itself, though its heap stays empty. */
static bool is_of_gperftools(const struct cxx_object *instance)
{
    const struct cxx_type_info *type = instance->slots[-1];
    return type && (strstr(type->name, "TCMallocImplementation") ||
                    strstr(type->name, "DebugMallocImplementation"));
}

EXPORT void _ZN15MallocExtension8RegisterEPS_(struct cxx_object *instance)
{
    if (instance && is_of_gperftools(instance))
        displaced_instance = instance;
    else if (instance)
        current_instance = instance;
}

EXPORT void _ZN15MallocExtension10InitializeEv(void)
{
}
