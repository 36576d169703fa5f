#include "heapdump/scan/libc_threads.h"

#include "base/arch/thread_state.h"
#include "base/compiler.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/os.h"
#include "base/os/readable.h"
#include "base/os/timers.h"
#include "base/own_memory.h"
#include "heapdump/scan/safe_read.h"

#include <fcntl.h>
#include <pthread.h>

enum {
    FIELD_OFFSET_INDEX = 2, /* a field is described as {bits, count, offset} */
    EXITING_FLAG = 0x10,
    MAX_THREADS = 1 << 22, /* the kernel's limit: ends the walk of a damaged list */
};

struct list_link {
    const struct list_link *next, *previous;
};

static struct {
    uintptr_t loader_state; /* _rtld_global; 0 while the layout is unknown */
    size_t descriptor_bytes;
    size_t own_stacks, user_stacks;        /* offsets in the loader's state */
    size_t link, id, flags, start_routine; /* offsets in a descriptor */
} layout;

static int id_in(uintptr_t descriptor, const char *fields)
{
    return os_correct_thread_id(descriptor, *(const int *)(fields + layout.id));
}

void libc_threads_start(void)
{
    static const struct {
        const char *symbol;
        size_t index;
        size_t *value;
    } numbers[] = {
        {"_thread_db_sizeof_pthread", 0, &layout.descriptor_bytes},
        {"_thread_db_rtld_global__dl_stack_used", FIELD_OFFSET_INDEX, &layout.own_stacks},
        {"_thread_db_rtld_global__dl_stack_user", FIELD_OFFSET_INDEX, &layout.user_stacks},
        {"_thread_db_pthread_list", FIELD_OFFSET_INDEX, &layout.link},
        {"_thread_db_pthread_tid", FIELD_OFFSET_INDEX, &layout.id},
        {"_thread_db_pthread_cancelhandling", FIELD_OFFSET_INDEX, &layout.flags},
        {"_thread_db_pthread_start_routine", FIELD_OFFSET_INDEX, &layout.start_routine},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const uint32_t *table = lookup_in_libc(numbers[i].symbol);
        if (!table)
            return;
        *numbers[i].value = table[numbers[i].index];
    }
    const uintptr_t *loader_state = lookup_in_libc("__nptl_rtld_global");
    if (loader_state && layout.id < layout.descriptor_bytes &&
        id_in(pthread_self(), (const char *)pthread_self()) == os_thread_id())
        layout.loader_state = *loader_state;
}

/* Debuggers are not told where the stack's start and size are kept. They are the neighbouring words
 * that describe a range with the descriptor at its very top. */
static void find_stack(struct libc_thread *thread, const char *fields)
{
    const uintptr_t *last = (const uintptr_t *)(fields + layout.descriptor_bytes) - 1;
    const size_t max_bytes_above = ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER ? GIB : MIB;
    const char *argument = fields + (thread->argument_slot - thread->descriptor);
    for (const uintptr_t *word = (const uintptr_t *)argument + 1; word < last; word++) {
        uintptr_t start = word[0], end = start + word[1];
        if (start >= os_page_bytes() && start < thread->descriptor &&
            end >= thread->descriptor_end && end - thread->descriptor_end < max_bytes_above) {
            thread->stack = start;
            thread->stack_end = end;
            return;
        }
    }
}

/* `fields` is the descriptor, or a copy. */
static struct libc_thread read_thread(uintptr_t descriptor, const char *fields, bool is_cached)
{
    uintptr_t end = descriptor + layout.descriptor_bytes;
    struct libc_thread thread = {
        .id = id_in(descriptor, fields),
        .thread_pointer = ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER ? end : descriptor,
        .descriptor = descriptor,
        .descriptor_end = end,
        .start_routine = *(const uintptr_t *)(fields + layout.start_routine),
        .argument_slot = descriptor + layout.start_routine + sizeof(void *),
        .is_exiting = *(const int *)(fields + layout.flags) & EXITING_FLAG,
        .is_cached = is_cached,
    };
    thread.tls_vector =
        *(const uintptr_t *)(fields + (thread.thread_pointer - descriptor) + ARCH_DTV_OFFSET);
    find_stack(&thread, fields);
    return thread;
}

struct copier {
    int memory_file;
    char *copy;
};

struct reading {
    const struct list_link *link;
    const struct copier *copier; /* NULL to read descriptors where they are */
    bool is_cached;
    struct list_link neighbours;
    struct libc_thread thread;
};

static void read_entry(void *context)
{
    struct reading *reading = context;
    uintptr_t descriptor = (uintptr_t)reading->link - layout.link;
    const char *fields = reading->copier ? reading->copier->copy : (const char *)descriptor;
    reading->neighbours = *(const struct list_link *)(fields + layout.link);
    reading->thread = read_thread(descriptor, fields, reading->is_cached);
}

static size_t bytes_to_read(void)
{
    return layout.descriptor_bytes + (ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER ? sizeof(void *) : 0);
}

/* A thread that is not stopped may unmap a stack, and its descriptor, at any moment. */
static bool try_reading(struct reading *reading)
{
    uintptr_t descriptor = (uintptr_t)reading->link - layout.link;
    const struct copier *copier = reading->copier;
    if (!copier)
        return readable_check(&(struct readable_range){0}, descriptor, bytes_to_read()) &&
               !safe_read_run(read_entry, reading);
    if (file_read_at(copier->memory_file, descriptor, copier->copy, bytes_to_read()) !=
        bytes_to_read())
        return false;
    read_entry(reading);
    return true;
}

static bool is_a_head(const struct list_link *link)
{
    size_t offset = (uintptr_t)link - layout.loader_state;
    return offset == layout.own_stacks || offset == layout.user_stacks ||
           offset == layout.user_stacks + sizeof *link;
}

/* False if the list was changing, so that threads may have been missed. */
static bool walk_list(size_t offset, bool is_cached, const struct copier *copier,
                      libc_thread_visitor *visit, void *context)
{
    const struct list_link *head = (const void *)(layout.loader_state + offset);
    const struct list_link *previous = head;
    struct reading reading = {.link = head->next, .copier = copier, .is_cached = is_cached};
    bool is_whole = true;
    for (size_t seen = 0; !is_a_head(reading.link) && seen < MAX_THREADS; seen++) {
        if (!try_reading(&reading))
            return false;
        is_whole &= reading.neighbours.previous == previous;
        /* The cache is not described. Should something else ever stand in its place, its links will
         * not point back. */
        if ((is_cached || copier) && !is_whole)
            return false;
        visit(&reading.thread, context);
        previous = reading.link;
        reading.link = reading.neighbours.next;
    }
    return is_whole && reading.link == head;
}

static bool walk_lists(const struct copier *copier, libc_thread_visitor *visit, void *context)
{
    bool is_whole = walk_list(layout.own_stacks, false, copier, visit, context);
    is_whole &= walk_list(layout.user_stacks, false, copier, visit, context);
    walk_list(layout.user_stacks + sizeof(struct list_link), true, copier, visit, context);
    return is_whole;
}

bool libc_threads_each(libc_thread_visitor *visit, void *context)
{
    return layout.loader_state && walk_lists(NULL, visit, context);
}

bool libc_threads_each_running(libc_thread_visitor *visit, void *context)
{
    int file = layout.loader_state ? descriptor_open("/proc/thread-self/mem", O_RDONLY) : -1;
    if (file < 0)
        return false;
    const struct copier copier = {file, own_memory_map(bytes_to_read())};
    bool is_whole = copier.copy && walk_lists(&copier, visit, context);
    own_memory_unmap(copier.copy);
    descriptor_close(file);
    return is_whole;
}
