#include "base/os/thread_pointer.h"

#include "base/arch/thread_state.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/own_filters.h"
#include "base/os/readable.h"
#include "base/os/timers.h"

#include <pthread.h>

/* Less than glibc's descriptor of a thread, and more than the offset of the id in it. */
#define DESCRIPTOR_START_BYTES KIB

static struct {
    atomic_bool is_ready;
    uintptr_t first, descriptor_offset;
} pointers;

void thread_pointer_prepare(void)
{
    if (pointers.is_ready)
        return;
    pointers.first = (uintptr_t)__builtin_thread_pointer();
    pointers.descriptor_offset = (uintptr_t)pthread_self() - pointers.first;
    pointers.is_ready = true;
}

void thread_pointer_after_fork_in_child(void)
{
    pointers.first = (uintptr_t)__builtin_thread_pointer();
}

static bool belongs_to(uintptr_t pointer, int thread_id)
{
    uintptr_t descriptor = pointer + pointers.descriptor_offset;
    return readable_check(&(struct readable_range){0}, descriptor, DESCRIPTOR_START_BYTES) &&
           os_libc_id_of((pthread_t)descriptor) == thread_id;
}

bool thread_pointer_is_libcs(void)
{
    /* Which of the program's filters apply is itself thread-local. */
    if (own_filters_were_added)
        return true;
    uintptr_t pointer = arch_read_thread_pointer();
    int id = os_thread_id();
    /* After a vfork or a raw fork too, where libc still has the parent's id. */
    return (pointer == pointers.first && id == os_process_id()) || belongs_to(pointer, id);
}

bool thread_pointer_run_under_first(void (*work)(void *), void *argument)
{
    uintptr_t foreign = arch_read_thread_pointer();
    if (!belongs_to(pointers.first, os_thread_id()) || !arch_write_thread_pointer(pointers.first))
        return false;
    /* Or the compiler might look for the work's thread-local variables beforehand. */
    __asm__ volatile("" : "+r"(work));
    work(argument);
    arch_write_thread_pointer(foreign);
    return true;
}
