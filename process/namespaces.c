#include "process/namespaces.h"

#include "base/lookup.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "heapdump/leaks/check.h"
#include "heapdump/profiler.h"
#include "malloc/libc_heap.h"

#include <link.h>
#include <stdatomic.h>
#include <sys/mman.h>

struct swap {
    uintptr_t old, new;
};

static int swap_in_loader(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    const struct swap *swap = context;
    for (int i = 0; module->dlpi_addr == _r_debug.r_ldbase && i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        /* The loader protects the pages up to there. */
        uintptr_t protected_end = align_down(start + segment->p_memsz, os_page_bytes());
        for (uintptr_t at = align_up(start, sizeof at);
             segment->p_type == PT_GNU_RELRO && at < start + segment->p_memsz; at += sizeof at) {
            uintptr_t page = align_down(at, os_page_bytes());
            if (*(uintptr_t *)at != swap->old ||
                !os_protect(page, os_page_bytes(), PROT_READ | PROT_WRITE))
                continue;
            *(_Atomic uintptr_t *)at = swap->new;
            if (page < protected_end)
                os_protect(page, os_page_bytes(), PROT_READ);
        }
    }
    return 0;
}

/* The loader gets a thread's variables from malloc, and whichever libc next takes that thread's
 * stack gives them to its own free. So they must be blocks of glibc's. The loader keeps malloc's
 * address among its read-only data; if it is not there, nothing changes. */
static void give_loader_libcs_malloc(void)
{
    struct exports own, libc;
    if (libc_heap_takes_all() || !lookup_open_own_and_libc(&own, &libc))
        return;
    struct swap swap = {exports_find(&own, "malloc"), exports_find(&libc, "__libc_malloc")};
    libc_heap_prepare();
    if (swap.old && swap.new)
        dl_iterate_phdr(swap_in_loader, &swap);
}

/* A namespace may take over the stack of a thread that ran before it was made. */
void namespaces_before_thread(void)
{
    static atomic_bool has_looked;
    if (!has_looked && !atomic_exchange(&has_looked, true) && exports_is_imported("dlmopen"))
        give_loader_libcs_malloc();
}

void namespaces_before_new(void)
{
    static atomic_bool has_one;
    if (atomic_exchange(&has_one, true))
        return;
    give_loader_libcs_malloc();
    if (heap_profiler_is_running() || leak_check_is_due_at_exit())
        message_print("process %d calls dlmopen: a new namespace has a malloc of its own, so the "
                      "heap profile and the leak check miss its blocks",
                      os_process_id());
}
