/* Thread stacks are added piece by piece, and then cut out of the mappings, as is hprof's own
 * memory. What is left of the mappings is the program's global data. */
#include "heapdump/scan/roots.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/side_stack.h"
#include "base/sort.h"
#include "heapdump/scan/inner_stack.h"
#include "heapdump/scan/libc_threads.h"

extern void *__libc_stack_end;

/* Above it on the main thread's stack are the arguments and the environment. */
static uintptr_t main_frames_end;

struct live_thread {
    int id;
    uintptr_t thread_pointer;
    uintptr_t lowest_used;
    const uintptr_t *registers;
    bool has_libc_stack;
};

struct roots {
    const struct root_sources *sources;
    root_visitor *visit;
    void *context;
    struct own_array threads; /* of struct live_thread */
    struct own_array cuts;    /* of struct address_range */
    bool is_out_of_memory;
};

void roots_start(void)
{
    if (main_frames_end)
        return;
    scan_caller_start();
    libc_threads_start();
    main_frames_end = (uintptr_t)__libc_stack_end;
}

static void cut_out(uintptr_t start, uintptr_t end, void *context)
{
    struct roots *roots = context;
    struct address_range range = {start, end};
    roots->is_out_of_memory |= !own_array_append(&roots->cuts, &range, sizeof range);
}

static void add_range(struct roots *roots, enum root_kind kind, uintptr_t start, uintptr_t end)
{
    if (start < end)
        roots->visit(&(struct root){.kind = kind, .start = start, .end = end}, roots->context);
}

static void add_words(struct roots *roots, enum root_kind kind, const struct own_array *words)
{
    add_range(roots, kind, (uintptr_t)words->data, (uintptr_t)words->data + words->bytes);
}

static void add_thread_range(struct roots *roots, uintptr_t start, uintptr_t end)
{
    add_range(roots, ROOT_THREAD_DATA, start, end);
}

/* Threads */

struct own_stack_search {
    struct roots *roots;
    uintptr_t sp;
};

static void add_if_stack(uintptr_t start, uintptr_t end, void *context)
{
    const struct own_stack_search *search = context;
    if (search->sp >= start && search->sp < end)
        add_thread_range(search->roots, search->sp, end);
}

/* A thread may stand on stacks of hprof's own, with the program's registers saved there. */
static void add_borrowed_stacks(struct roots *roots, uintptr_t sp)
{
    for (uintptr_t top = 0, caller_sp = 0; side_stack_find(sp, &top, &caller_sp); sp = caller_sp)
        add_thread_range(roots, sp, top);
    own_memory_each(add_if_stack, &(struct own_stack_search){roots, sp});
}

/* `stack` is the one that the thread was started on. */
static void add_live_stack(struct roots *roots, const struct live_thread *thread,
                           struct address_range stack)
{
    bool is_at_home = thread->lowest_used >= stack.start && thread->lowest_used < stack.end;
    if (!is_at_home)
        add_borrowed_stacks(roots, thread->lowest_used);
    bool is_dead_below =
        is_at_home && !inner_stack_may_be_in_use(roots->sources->map, stack, thread->registers);
    roots->visit(&(struct root){ROOT_STACK, is_dead_below ? thread->lowest_used : stack.start,
                                stack.end, thread->id, thread->registers},
                 roots->context);
}

static struct live_thread *find_live(const struct roots *roots, int id, uintptr_t thread_pointer)
{
    struct live_thread *threads = (struct live_thread *)roots->threads.data;
    for (size_t i = 0; i < roots->threads.bytes / sizeof *threads; i++) {
        if (threads[i].id == id || threads[i].thread_pointer == thread_pointer)
            return &threads[i];
    }
    return NULL;
}

/* Until it is joined, a thread's descriptor holds its result; before it starts, its argument. */
static void add_idle_descriptor(struct roots *roots, const struct libc_thread *known)
{
    size_t spent_bytes = known->is_exiting ? sizeof(void *) : 0;
    add_thread_range(roots, known->descriptor, known->argument_slot);
    add_thread_range(roots, known->argument_slot + spent_bytes, known->descriptor_end);
}

/* If the program took the stack from malloc, the block is reached, but not read as a whole. */
static void add_block_around_stack(struct roots *roots, const struct libc_thread *known)
{
    struct survey_block block;
    if (!survey_find(known->stack, &block))
        return;
    add_range(roots, ROOT_STACK_BLOCK, block.start, block.start + block.size);
    add_thread_range(roots, block.start, known->stack);
    add_thread_range(roots, known->stack_end, block.start + block.size);
}

static void add_libc_thread(const struct libc_thread *known, void *context)
{
    struct roots *roots = context;
    if (!known->stack)
        return;
    cut_out(known->stack, known->stack_end, roots);
    struct live_thread *live = find_live(roots, known->id, known->thread_pointer);
    if (live) {
        live->has_libc_stack = true;
        add_block_around_stack(roots, known);
        add_live_stack(roots, live, (struct address_range){known->stack, known->stack_end});
    } else if (!known->is_cached) {
        add_idle_descriptor(roots, known);
    } else if (!known->is_exiting && roots->sources->has_vanished_threads) {
        add_thread_range(roots, known->stack, known->stack_end);
    }
}

static void add_main_stack(struct roots *roots)
{
    const struct mapping *mapping = memory_map_from(roots->sources->map, main_frames_end);
    if (!main_frames_end || mapping == memory_map_end(roots->sources->map))
        return;
    cut_out(mapping->start, mapping->end, roots);
    /* The child of another thread's fork has that thread's stack under the process's ID. */
    const struct live_thread *live =
        find_live(roots, roots->sources->world->process_id, UINTPTR_MAX);
    if (live && !live->has_libc_stack)
        add_live_stack(roots, live, (struct address_range){mapping->start, main_frames_end});
    else if (roots->sources->has_vanished_threads)
        add_thread_range(roots, mapping->start, main_frames_end);
    add_range(roots, ROOT_DATA, main_frames_end, mapping->end);
}

static void note_live(struct roots *roots, struct world *world, struct live_thread thread)
{
    roots->is_out_of_memory |= !own_array_append(&roots->threads, &thread, sizeof thread);
    /* Its stack may be a heap block. */
    uintptr_t words[] = {thread.lowest_used + ARCH_RED_ZONE_BYTES, thread.thread_pointer};
    world_add_registers(world, (struct register_bytes){words, sizeof words});
}

static void note_caller(struct roots *roots, struct world *world, const struct scan_caller *caller)
{
    world_add_registers(world,
                        (struct register_bytes){&world->caller_signal_stack, sizeof(void *)});
    world_add_registers(world,
                        (struct register_bytes){caller->registers, sizeof caller->registers});
    if (caller->interrupted) {
        world_add_registers(world, arch_signalled_integers(caller->interrupted));
        world_add_registers(world, arch_signalled_vectors(caller->interrupted));
    }
    size_t red_zone_bytes = caller->interrupted ? ARCH_RED_ZONE_BYTES : 0;
    note_live(roots, world,
              (struct live_thread){.id = world->caller_id,
                                   .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
                                   .lowest_used = caller->registers[ARCH_SP] - red_zone_bytes,
                                   .registers = caller->registers});
}

static void add_threads(struct roots *roots, struct world *world, const struct scan_caller *caller)
{
    note_caller(roots, world, caller);
    for (const struct world_thread *held = world_begin(world); held < world_end(world); held++) {
        if (thread_is_stopped(held))
            note_live(
                roots, world,
                (struct live_thread){.id = held->id,
                                     .thread_pointer = held->thread_pointer,
                                     .lowest_used = held->registers[ARCH_SP] - ARCH_RED_ZONE_BYTES,
                                     .registers = held->registers});
    }
    libc_threads_each(add_libc_thread, roots);
    add_main_stack(roots);
    add_words(roots, ROOT_REGISTERS, &world->registers);
}

/* Global data */

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct address_range *)a)->start,
                   ((const struct address_range *)b)->start);
}

static void add_global_range(struct roots *roots, uintptr_t start, uintptr_t end)
{
    const struct memory_map *map = roots->sources->map;
    for (const struct mapping *mapping = memory_map_from(map, start);
         mapping < memory_map_end(map) && mapping->start < end; mapping++) {
        if (memory_map_may_hold_pointers(map, mapping))
            add_range(roots, ROOT_DATA, size_max(start, mapping->start),
                      size_min(end, mapping->end));
    }
}

static void add_globals(struct roots *roots)
{
    struct address_range *cuts = (struct address_range *)roots->cuts.data;
    size_t count = roots->cuts.bytes / sizeof *cuts;
    sort_in_place(cuts, count, sizeof *cuts, compare_starts);
    uintptr_t start = 0;
    for (size_t i = 0; i < count; i++) {
        if (start < cuts[i].start)
            add_global_range(roots, start, cuts[i].start);
        start = size_max(start, cuts[i].end);
    }
    add_global_range(roots, start, UINTPTR_MAX);
}

bool roots_each(const struct root_sources *sources, root_visitor *visit, void *context)
{
    struct roots roots = {.sources = sources, .visit = visit, .context = context};
    struct world *world = sources->world;
    own_memory_each(cut_out, &roots);
    survey_each_mapping(cut_out, &roots);
    cut_out((uintptr_t)__ehdr_start, (uintptr_t)_end, &roots);
    add_threads(&roots, world, sources->caller);
    add_globals(&roots);
    add_words(&roots, ROOT_OUTSIDE_WORDS, &world->outside_words);
    own_array_free(&roots.threads);
    own_array_free(&roots.cuts);
    return !roots.is_out_of_memory && !world->is_out_of_memory;
}

/* What the runtime keeps */

struct block_visitor {
    void (*visit)(const struct survey_block *block, void *context);
    void *context;
};

static void visit_dynamic_tls(const struct libc_thread *known, void *context)
{
    const struct block_visitor *visitor = context;
    struct survey_block table, block;
    if (!survey_find(known->tls_vector, &table) ||
        known->tls_vector != table.start + 2 * sizeof(uintptr_t))
        return;
    visitor->visit(&table, visitor->context);
    /* Entries of {address, block to free} follow the generation; the count precedes it. */
    const struct {
        uintptr_t address, allocation;
    } *entries = (const void *)known->tls_vector;
    size_t room = (table.start + table.size - known->tls_vector) / sizeof *entries;
    for (size_t module = 1; module < room && module <= entries[-1].address; module++) {
        if (survey_find(entries[module].allocation, &block))
            visitor->visit(&block, visitor->context);
    }
}

void roots_each_kept_block(void (*visit)(const struct survey_block *block, void *context),
                           void *context)
{
    libc_threads_each(visit_dynamic_tls, &(struct block_visitor){visit, context});
}

/* The linker's bounds of the LEAK_ROOT variables. */
extern HIDDEN char __start_hprof_leak_roots[] __attribute__((weak));
extern HIDDEN char __stop_hprof_leak_roots[] __attribute__((weak));

struct address_range roots_kept_by_library(void)
{
    return (struct address_range){(uintptr_t)__start_hprof_leak_roots,
                                  (uintptr_t)__stop_hprof_leak_roots};
}
