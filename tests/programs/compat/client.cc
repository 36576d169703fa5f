// A user of gperftools' interface, which builds against Debian's headers and against hprof's.
// The argument names the part to use; the program checks the answers itself.
#include "check.h"

#include <gperftools/heap-checker.h>
#include <gperftools/heap-profiler.h>
#include <gperftools/malloc_extension.h>
#include <gperftools/malloc_extension_c.h>
#include <gperftools/malloc_hook.h>
#include <gperftools/nallocx.h>
#include <gperftools/profiler.h>
#include <gperftools/stacktrace.h>
#include <gperftools/tcmalloc.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>
#include <sys/mman.h>
#include <thread>
#include <typeinfo>
#include <unistd.h>

#define FRAME extern "C" __attribute__((noipa))

static const size_t MIB = 1 << 20;
static volatile size_t impossible_bytes = SIZE_MAX - 7;

static MallocExtension &extension()
{
    return *MallocExtension::instance();
}

static size_t property(const char *name)
{
    size_t value = 0;
    CHECK(extension().GetNumericProperty(name, &value));
    return value;
}

static bool is_ours(const void *block, size_t alignment = 16)
{
    return extension().GetOwnership(block) == MallocExtension::kOwned &&
           reinterpret_cast<uintptr_t>(block) % alignment == 0;
}

static void allocation()
{
    const size_t page = sysconf(_SC_PAGESIZE);
    int major = 0, minor = 0;
    CHECK(!strcmp(tc_version(&major, &minor, nullptr), "gperftools 2.10"));
    CHECK(major == 2 && minor == 10 && !is_ours(&major, 1));

    for (size_t size : {16, 100, 5000, 70000, 3000000}) {
        char *block = static_cast<char *>(tc_malloc(size));
        CHECK(is_ours(block) && tc_malloc_size(block) == nallocx(size, 0));
        CHECK(extension().GetAllocatedSize(block) == extension().GetEstimatedAllocatedSize(size));
        memset(block, 1, size);
        block = static_cast<char *>(tc_realloc(block, 3 * size));
        CHECK(block[size - 1] == 1);
        free(block);
        block = static_cast<char *>(tc_calloc(size, 1));
        CHECK(!memchr(block, 1, size));
        tc_free_sized(block, size);
        tc_free(malloc(size));
    }
    CHECK(tc_nallocx(1, MALLOCX_LG_ALIGN(8)) == 256);

    void *aligned = nullptr;
    CHECK(tc_posix_memalign(&aligned, 24, 1) == EINVAL);
    CHECK(tc_posix_memalign(&aligned, MIB, 1) == 0 && is_ours(aligned, MIB));
    CHECK(is_ours(tc_memalign(512, 1), 512) && is_ours(tc_valloc(1), page));
    CHECK(tc_malloc_size(tc_pvalloc(1)) >= page);

    const std::align_val_t alignment{256};
    CHECK(is_ours(aligned = tc_newarray_aligned(1, alignment), 256));
    tc_deletearray_sized_aligned(aligned, 1, alignment);
    tc_delete(tc_new_nothrow(8, std::nothrow));
}

static void promised_sizes()
{
    for (size_t size : {1, 100, 5000, 70000}) {
        void *block = tc_malloc(size);
        CHECK(nallocx(size, 0) >= size && nallocx(size, 0) <= tc_malloc_size(block));
        tc_free(block);
    }
}

static int handler_calls;

static void give_up()
{
    handler_calls++;
    std::set_new_handler(nullptr);
}

static void exhaustion()
{
    std::set_new_handler(give_up);
    CHECK(!tc_malloc(impossible_bytes) && errno == ENOMEM && !tc_calloc(impossible_bytes, 2));
    CHECK(tc_set_new_mode(1) == 0 && !tc_malloc_skip_new_handler(impossible_bytes));
    CHECK(handler_calls == 0);
    CHECK(!tc_malloc(impossible_bytes) && handler_calls == 1);
    std::set_new_handler(give_up);
    CHECK(!tc_new_nothrow(impossible_bytes, std::nothrow) && handler_calls == 2);
    std::set_new_handler(give_up);
    try {
        tc_new(impossible_bytes);
        CHECK(false);
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 3);
    }
}

static void check_figures_add_up()
{
    size_t parts = 0;
    for (const char *name :
         {"generic.current_allocated_bytes", "tcmalloc.thread_cache_free_bytes",
          "tcmalloc.transfer_cache_free_bytes", "tcmalloc.central_cache_free_bytes",
          "tcmalloc.pageheap_free_bytes", "tcmalloc.pageheap_unmapped_bytes"})
        parts += property(name);
    CHECK(parts == property("generic.heap_size"));
    CHECK(property("tcmalloc.pageheap_committed_bytes") ==
          parts - property("tcmalloc.pageheap_unmapped_bytes"));
    CHECK(property("tcmalloc.pageheap_committed_bytes") ==
          property("tcmalloc.pageheap_total_commit_bytes") -
              property("tcmalloc.pageheap_total_decommit_bytes"));
    CHECK(property("tcmalloc.pageheap_total_reserve_bytes") >= parts);
}

static void figures()
{
    static void *blocks[10000];
    const size_t before = property("generic.current_allocated_bytes");
    for (void *&block : blocks)
        block = used(memset(malloc(1024), 1, 1024));
    const size_t held = property("generic.current_allocated_bytes");
    CHECK(held - before == sizeof blocks / sizeof *blocks * 1024);
    CHECK(size_t(tc_mallinfo().uordblks) == held);
    check_figures_add_up();

    char text[4096], small[20];
    extension().GetStats(text, sizeof text);
    CHECK(strtoul(strstr(text, "MALLOC:") + strlen("MALLOC:"), nullptr, 10) == held);
    extension().GetStats(small, sizeof small);
    CHECK(strlen(small) == sizeof small - 1);

    for (void *block : blocks)
        free(block);
    CHECK(property("generic.current_allocated_bytes") == before);
    CHECK(extension().GetThreadCacheSize() > 0);
    extension().MarkThreadIdle();
    CHECK(extension().GetThreadCacheSize() == 0);
    extension().MarkThreadBusy();

    const size_t unmapped = property("tcmalloc.pageheap_unmapped_bytes");
    extension().ReleaseFreeMemory();
    CHECK(property("tcmalloc.pageheap_unmapped_bytes") > unmapped + 8 * MIB);
    CHECK(property("tcmalloc.pageheap_free_bytes") == 0);
    check_figures_add_up();
    for (const char *event : {"scavenge", "commit", "decommit", "reserve"})
        CHECK(property((std::string("tcmalloc.pageheap_") + event + "_count").c_str()) > 0);

    void *huge = used(malloc(100 * MIB));
    for (size_t size : {300 * MIB, 200 * MIB}) {
        huge = used(realloc(huge, size));
        check_figures_add_up();
    }
    free(huge);
    check_figures_add_up();
}

static void controls()
{
    size_t value = 0;
    CHECK(!extension().GetNumericProperty("generic.unknown", &value));
    CHECK(!extension().SetNumericProperty("generic.heap_size", 1));
    CHECK(extension().SetNumericProperty("tcmalloc.max_total_thread_cache_bytes", 8 * MIB));
    CHECK(MallocExtension_GetNumericProperty("tcmalloc.max_total_thread_cache_bytes", &value));
    CHECK(value == 8 * MIB);

    CHECK(extension().GetMemoryReleaseRate() == 1);
    extension().SetMemoryReleaseRate(0);
    CHECK(extension().GetMemoryReleaseRate() == 0);
    free(used(memset(malloc(8 * MIB), 1, 8 * MIB)));
    CHECK(property("tcmalloc.pageheap_free_bytes") >= 8 * MIB);

    CHECK(extension().SetNumericProperty("tcmalloc.aggressive_memory_decommit", 1));
    free(used(memset(malloc(8 * MIB), 1, 8 * MIB)));
    CHECK(property("tcmalloc.pageheap_free_bytes") < 4 * MIB);
}

static void layout()
{
    static uintptr_t block = reinterpret_cast<uintptr_t>(used(malloc(5 * MIB)));
    static size_t total_bytes, holders;
    extension().Ranges(&holders, [](void *argument, const base::MallocRange *range) {
        CHECK(argument == &holders);
        total_bytes += range->length;
        if (block - range->address < range->length) {
            CHECK(range->type == base::MallocRange::INUSE && range->fraction == 1);
            holders++;
        }
    });
    CHECK(holders == 1 && total_bytes == property("generic.heap_size"));

    std::vector<MallocExtension::FreeListInfo> lists(3);
    extension().GetFreeListSizes(&lists);
    size_t free_bytes = 0;
    for (const auto &list : lists) {
        CHECK(!strncmp(list.type, "tcmalloc.", strlen("tcmalloc.")));
        free_bytes += list.total_bytes_free;
    }
    size_t expected = property("generic.heap_size") - property("generic.current_allocated_bytes");
    CHECK(free_bytes + MIB > expected && free_bytes < expected + MIB);

    size_t mapped_bytes = 0;
    void *memory = extension().GetSystemAllocator()->Alloc(MIB, &mapped_bytes, MIB);
    CHECK(memory && reinterpret_cast<uintptr_t>(memory) % MIB == 0 && mapped_bytes >= MIB);
    memory = MallocHook::UnhookedMMap(nullptr, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && MallocHook::UnhookedMUnmap(memory, MIB) == 0);
}

struct Subclass : MallocExtension {
    size_t GetThreadCacheSize() override
    {
        return 42;
    }
};

static void subclass()
{
    CHECK(extension().VerifyAllMemory() && !dynamic_cast<Subclass *>(&extension()));
    MallocExtension *original = &extension();
    MallocExtension::Register(new Subclass);
    CHECK(extension().GetThreadCacheSize() == 42 && extension().VerifyMallocMemory(nullptr));
    MallocExtension *registered = &extension();
    CHECK(typeid(*registered) == typeid(Subclass));
    MallocExtension::Register(original);
    delete registered;
}

FRAME void hold_blocks(int count, size_t size)
{
    while (count--)
        used(malloc(size));
}

static void samples()
{
    hold_blocks(4, 16 * MIB);
    for (std::string text : {"short", "too long for the string's own buffer"}) {
        const std::string start = text;
        extension().GetHeapSample(&text);
        CHECK(text.find(start + "heap profile: ") == 0 && text.size() == strlen(text.c_str()));
        CHECK(text.find("@ heap_v2/524288\n") != text.npos);
        CHECK(text.find("1: 16777216 [") != text.npos);
        extension().GetHeapGrowthStacks(&text);
        CHECK(text.find("MAPPED_LIBRARIES:") < text.find("@ growth"));
    }
}

static void *pcs[8], *expected_pc;
static int depth;
static thread_local const void *last_new, *last_delete;
static thread_local size_t last_size, new_count;

static void on_new(const void *block, size_t size)
{
    last_new = block, last_size = size, new_count++;
}

static void on_delete(const void *block)
{
    last_delete = block;
}

static void trace_once(const void *, size_t)
{
    CHECK(MallocHook::RemoveNewHook(trace_once));
    depth = MallocHook::GetCallerStackTrace(pcs, 8, 0);
}

FRAME void allocate_from_here()
{
    expected_pc = __builtin_return_address(0);
    free(used(malloc(1)));
}

static void check_hooks_see_everything()
{
    for (size_t size : {24, 24, 100000}) {
        void *block = used(malloc(size));
        CHECK(last_new == block && last_size == size);
        void *moved = used(realloc(block, 4 * size));
        CHECK(last_new == moved && last_size == 4 * size);
        free(moved);
        CHECK(last_delete == last_new);
        char *array = static_cast<char *>(used(new char[size]));
        CHECK(last_new == array && last_size == size);
        delete[] array;
    }
}

static void hooks()
{
    std::atomic<int> step{0};
    std::thread earlier([&] {
        free(used(malloc(24)));
        for (step = 1; step != 2;)
            std::this_thread::yield();
        check_hooks_see_everything();
    });
    while (step != 1)
        std::this_thread::yield();
    CHECK(MallocHook::AddNewHook(on_new) && !MallocHook::SetDeleteHook(on_delete));
    step = 2;
    earlier.join();
    check_hooks_see_everything();

    CHECK(MallocHook::RemoveNewHook(on_new) && !MallocHook::RemoveNewHook(on_new));
    CHECK(MallocHook::SetDeleteHook(nullptr) == on_delete && !MallocHook::AddNewHook(nullptr));
    new_count = 0;
    free(used(malloc(24)));
    CHECK(new_count == 0);

    CHECK(MallocHook::AddNewHook(trace_once));
    allocate_from_here();
    CHECK(depth > 2 && pcs[1] == expected_pc);

    int added = 0;
    while (added < 100 && MallocHook::AddDeleteHook(on_delete))
        added++;
    CHECK(added == 7);
}

FRAME void trace_from_here()
{
    int sizes[8];
    void *caller = __builtin_return_address(0);
    CHECK(GetStackTrace(pcs, 8, 0) > 2 && pcs[1] == caller);
    CHECK(GetStackFrames(pcs, sizes, 1, 1) == 1 && pcs[0] == caller);
    CHECK(GetStackTraceWithContext(pcs, 8, 1, nullptr) > 1 && pcs[0] == caller);

    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t *, void *context) {
        depth = ProfilerGetStackTrace(pcs, 8, 0, context);
    };
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
    while (depth && pcs[depth - 1] != caller)
        depth--;
    CHECK(depth > 1);
}

static void stacks()
{
    trace_from_here();
    CHECK(GetStackTrace(pcs, 8, 100) == 0);
}

FRAME void first_burner()
{
    burn_ms(200);
}

FRAME void second_burner()
{
    burn_ms(200);
}

static void cpu()
{
    ProfilerState state;
    CHECK(!ProfilingIsEnabledForAllThreads() && !ProfilerStart("/nonexistent/cpu.prof"));
    CHECK(ProfilerStart("first.prof") && !ProfilerStart("refused.prof"));
    ProfilerRegisterThread();
    first_burner();
    ProfilerFlush();
    ProfilerGetCurrentState(&state);
    CHECK(state.enabled && !strcmp(state.profile_name, "first.prof") &&
          !access("first.prof", R_OK));
    CHECK(state.samples_gathered > 0 && labs(time(nullptr) - state.start_time) < 600);
    ProfilerStop();
    ProfilerStop();
    ProfilerGetCurrentState(&state);
    CHECK(!state.enabled && !state.profile_name[0]);

    std::atomic<bool> keeps{false};
    ProfilerOptions options = {
        [](void *keep) -> int { return *static_cast<std::atomic<bool> *>(keep); }, &keeps};
    CHECK(ProfilerStartWithOptions("second.prof", &options));
    first_burner();
    keeps = true;
    second_burner();
    ProfilerStop();
}

static void heap()
{
    for (const char *prefix : {"first", "second"}) {
        char *text = GetHeapProfile();
        CHECK(!IsHeapProfilerRunning() && !text[0]);
        free(text);
        HeapProfilerStart(prefix);
        CHECK(IsHeapProfilerRunning());
        hold_blocks(10, 1000 * strlen(prefix));
        HeapProfilerDump("ten blocks");
        text = GetHeapProfile();
        CHECK(strstr(text, "@ heapprofile\n") && strstr(text, "\n    10: "));
        free(text);
        HeapProfilerStop();
    }
}

// On a thread that ends, so that no stack or register keeps the pointers.
template <typename Work> static void elsewhere(Work work)
{
    std::thread(work).join();
}

/* gperftools 2.18 declares this constructor, but its library has none to link against. */
__asm__(".weak _ZN11HeapCleanerC1EPFvvE");
static HiddenPointer<int> hidden(nullptr);
REGISTER_HEAPCHECK_CLEANUP(hidden, delete hidden.get())

static void checker()
{
    const bool is_active = HeapLeakChecker::IsActive();
    CHECK(is_active == (getenv("HEAPCHECK") != nullptr));
    elsewhere([] { hold_blocks(1, 999); });
    HeapLeakChecker scope("scope");
    elsewhere([] {
        hidden = HiddenPointer<int>(HeapLeakChecker::IgnoreObject(new int));
        HeapLeakChecker::Disabler disabler;
        hold_blocks(1, 777);
    });
    CHECK(scope.NoLeaks() && scope.BytesLeaked() == 0);
    elsewhere([] {
        hold_blocks(3, 100);
        HeapLeakChecker::UnIgnoreObject(hidden.get());
    });
    bool passed = scope.SameHeap();
    printf("%d %zd %zd ", passed, scope.BytesLeaked(), scope.ObjectsLeaked());
    printf("%d\n", HeapLeakChecker::NoGlobalLeaks());
    HeapLeakChecker::CancelGlobalCheck();
}

static void cleaner()
{
    elsewhere([] { MallocExtension::Register(new Subclass); });
    CHECK(HeapLeakChecker::NoGlobalLeaks());
    elsewhere([] { hidden = HiddenPointer<int>(new int); });
}

int main(int, char **arguments)
{
#define PART(name)  \
    {               \
#name, name \
    }
    const std::map<std::string, void (*)()> parts = {
        PART(allocation), PART(exhaustion), PART(figures), PART(controls),       PART(layout),
        PART(subclass),   PART(samples),    PART(hooks),   PART(stacks),         PART(cpu),
        PART(heap),       PART(checker),    PART(cleaner), PART(promised_sizes),
    };
    parts.find(arguments[1])->second();
}
