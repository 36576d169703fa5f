#include "malloc/threads/gate.h"

#include "base/os/os.h"

#define PATIENCE_NS (NS_PER_SECOND / 500)

atomic_bool gate_fork_is_pending;
__thread bool gate_gave_up;

/* A big process takes long to copy. The kernel makes mmap wait for that. */
static void wait_for_copying(void)
{
    void *page = os_map(os_page_bytes());
    if (page)
        os_unmap(page, os_page_bytes());
}

bool gate_wait(struct heap *heap, bool is_patient)
{
    guard_state.held++;
    for (int stalls = 0; !lock_acquire_within(&heap->gate, PATIENCE_NS);) {
        if (is_patient || !atomic_load_explicit(&gate_fork_is_pending, memory_order_relaxed)) {
            stalls = 0;
        } else if (stalls++) {
            guard_state.held--;
            gate_gave_up = true;
            return false;
        } else {
            wait_for_copying();
        }
    }
    return true;
}
