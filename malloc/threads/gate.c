#include "malloc/threads/gate.h"

#include "base/os/os.h"

#define PATIENCE_NS (2 * NS_PER_MS)
/* For the fork that this thread has given up on before. */
#define SHORT_PATIENCE_NS (10 * NS_PER_US)

atomic_uint gate_pending_fork;
bool gate_is_abandoned;
__thread bool gate_gave_up;
static __thread unsigned given_up_fork;

/* A big process takes long to copy. The kernel makes mmap wait for that. */
static void wait_for_copying(void)
{
    void *page = os_map(os_page_bytes());
    if (page)
        os_unmap(page, os_page_bytes());
}

bool gate_wait(struct heap *heap, bool is_patient)
{
    if (gate_is_abandoned && !is_patient) {
        gate_gave_up = true;
        return false;
    }
    locks_state.held++;
    unsigned fork = atomic_load_explicit(&gate_pending_fork, memory_order_relaxed);
    bool has_stalled = fork && fork == given_up_fork && !is_patient;
    int64_t patience_ns = has_stalled ? SHORT_PATIENCE_NS : PATIENCE_NS;
    for (; !lock_acquire_within(&heap->gate, patience_ns); patience_ns = PATIENCE_NS) {
        unsigned earlier_fork = fork;
        fork = atomic_load_explicit(&gate_pending_fork, memory_order_relaxed);
        if (has_stalled && fork == earlier_fork) {
            locks_state.held--;
            given_up_fork = fork;
            gate_gave_up = true;
            return false;
        }
        has_stalled = fork && !is_patient;
        if (has_stalled)
            wait_for_copying();
    }
    return true;
}
