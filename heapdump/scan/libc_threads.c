#include "heapdump/scan/libc_threads.h"

#include "base/arch/thread_state.h"
#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/readable.h"
#include "profile/module.h"

#include <dlfcn.h>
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
static uintptr_t libc_code;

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
    libc_code = (uintptr_t)dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const uint32_t *table = dlsym(RTLD_DEFAULT, numbers[i].symbol);
        if (!table)
            return;
        *numbers[i].value = table[numbers[i].index];
    }
    if (layout.id < layout.descriptor_bytes &&
        *(const int *)(pthread_self() + layout.id) == os_thread_id())
        layout.loader_state = (uintptr_t)dlsym(RTLD_DEFAULT, "_rtld_global");
}

bool libc_holds_code(uintptr_t address)
{
    module_id libc = module_find(libc_code);
    const struct module *module = module_get(libc);
    return module && address >= module->code_start && address < module->code_end;
}

/* Debuggers are not told where the stack's start and size are kept. They are the neighbouring words
 * that describe a range with the descriptor at its very top. */
static void find_stack(struct libc_thread *thread)
{
    const uintptr_t *last = (const uintptr_t *)thread->descriptor_end - 1;
    const size_t max_bytes_above = ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER ? GIB : MIB;
    for (const uintptr_t *word = (const uintptr_t *)thread->argument_slot + 1; word < last;
         word++) {
        uintptr_t start = word[0], end = start + word[1];
        if (start >= os_page_bytes() && start < thread->descriptor &&
            end >= thread->descriptor_end && end - thread->descriptor_end < max_bytes_above) {
            thread->stack = start;
            thread->stack_end = end;
            return;
        }
    }
}

static struct libc_thread read_thread(uintptr_t descriptor, bool is_cached)
{
    uintptr_t end = descriptor + layout.descriptor_bytes;
    struct libc_thread thread = {
        .id = *(const int *)(descriptor + layout.id),
        .thread_pointer = ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER ? end : descriptor,
        .descriptor = descriptor,
        .descriptor_end = end,
        .start_routine = *(const uintptr_t *)(descriptor + layout.start_routine),
        .argument_slot = descriptor + layout.start_routine + sizeof(void *),
        .is_exiting = *(const int *)(descriptor + layout.flags) & EXITING_FLAG,
        .is_cached = is_cached,
    };
    thread.tls_vector = *(const uintptr_t *)(thread.thread_pointer + ARCH_DTV_OFFSET);
    find_stack(&thread);
    return thread;
}

bool libc_threads_each(void (*visit)(const struct libc_thread *thread, void *context),
                       void *context)
{
    /* The cache is not described either; its list follows the other two. Should something else
     * ever stand there, its links will not point back. */
    const size_t cached_stacks = layout.user_stacks + sizeof(struct list_link);
    const size_t bytes_read =
        layout.descriptor_bytes + (ARCH_DESCRIPTOR_PRECEDES_THREAD_POINTER ? sizeof(void *) : 0);
    const size_t lists[] = {layout.own_stacks, layout.user_stacks, cached_stacks};
    for (size_t i = 0; layout.loader_state && i < COUNT_OF(lists); i++) {
        const struct list_link *head = (const void *)(layout.loader_state + lists[i]);
        const struct list_link *previous = head, *link = head->next;
        for (size_t seen = 0; link != head && seen < MAX_THREADS;
             seen++, previous = link, link = link->next) {
            uintptr_t descriptor = (uintptr_t)link - layout.link;
            struct readable_range readable = {0};
            bool is_cached = lists[i] == cached_stacks;
            if (!readable_check(&readable, descriptor, bytes_read) ||
                (is_cached && link->previous != previous))
                break;
            struct libc_thread thread = read_thread(descriptor, is_cached);
            visit(&thread, context);
        }
    }
    return layout.loader_state != 0;
}
