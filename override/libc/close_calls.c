/* Stands in front of the calls by which a daemon closes all descriptors, so that the files of
 * process/lost_rights.h stay open. They are as safe in signal handlers and vfork children as
 * libc's. */
#include "override/libc/close_calls.h"

#include "base/os/descriptor.h"
#include "process/lost_rights.h"
#include "process/next.h"

#include <limits.h>
#include <spawn.h>
#include <unistd.h>

enum {
    /* A program may count on lower numbers being free. Ours are that low only if it has no others
     * left. */
    LOWEST_SPARED = 10,
    /* Some programs, such as LXC, list and close descriptors until none is left. */
    MAX_SPARED_CLOSES = 1000,
};

static int find_spared(unsigned first, unsigned last)
{
    return LIKELY(!lost_rights_may_hold_files)
               ? -1
               : lost_rights_find_held(first < LOWEST_SPARED ? LOWEST_SPARED : first, last);
}

static NOINLINE bool spares(int descriptor)
{
    /* Each child counts anew, even if it shares this memory. */
    static atomic_int counted_process, count;
    if (find_spared((unsigned)descriptor, (unsigned)descriptor) < 0)
        return false;
    int process = os_process_id();
    if (atomic_exchange(&counted_process, process) != process)
        count = 0;
    return count++ < MAX_SPARED_CLOSES;
}

static int close_until_relocated(int descriptor)
{
    return (int)KERNEL_CALL(SYS_close, descriptor);
}

EXPORT int close(int descriptor)
{
    if (UNLIKELY(lost_rights_may_hold_files) && spares(descriptor))
        return 0;
    return NEXT_OR(close, close_until_relocated)(descriptor);
}

long close_calls_raw_close(int descriptor)
{
    return spares(descriptor) ? 0 : NEXT(syscall)(SYS_close, descriptor);
}

static int close_around_spared(__typeof__(close_range) *next, unsigned first, unsigned last,
                               int flags)
{
    if (flags & CLOSE_RANGE_CLOEXEC)
        return next(first, last, flags);
    for (int spared; (spared = find_spared(first, last)) >= 0; first = (unsigned)spared + 1) {
        if ((unsigned)spared > first && next(first, (unsigned)spared - 1, flags) != 0)
            return -1;
        /* The flags may have more to do than closing. */
        if ((unsigned)spared == last)
            return next(UINT_MAX, UINT_MAX, flags);
    }
    return next(first, last, flags);
}

EXPORT int close_range(unsigned first, unsigned last, int flags)
{
    return close_around_spared(NEXT(close_range), first, last, flags);
}

static int next_raw_close_range(unsigned first, unsigned last, int flags)
{
    return (int)NEXT(syscall)(SYS_close_range, first, last, flags);
}

long close_calls_raw_close_range(unsigned first, unsigned last, int flags)
{
    return close_around_spared(next_raw_close_range, first, last, flags);
}

/* One by one up to the last of ours, since not every kernel or filter has close_range. */
EXPORT void closefrom(int first)
{
    first = first < 0 ? 0 : first;
    for (int spared; (spared = find_spared((unsigned)first, UINT_MAX)) >= 0; first++) {
        for (; first < spared; first++)
            descriptor_close(first);
    }
    NEXT(closefrom)(first);
}

typedef int action_adder(posix_spawn_file_actions_t *actions, int descriptor);

static action_adder *next_addclose(void)
{
    return lookup_next("posix_spawn_file_actions_addclose");
}

/* The child of posix_spawn closes these past the wrappers. Ours still close at its exec, unless the
 * next program will take them. */
EXPORT int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t *actions, int descriptor)
{
    bool is_spared = find_spared((unsigned)descriptor, (unsigned)descriptor) >= 0;
    return is_spared ? 0 : next_addclose()(actions, descriptor);
}

EXPORT int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first)
{
    /* libc refuses a number past the limit. */
    for (int spared;
         (spared = find_spared((unsigned)first, UINT_MAX)) >= 0 && spared + 1 < getdtablesize();
         first++) {
        for (action_adder *add_close = next_addclose(); first < spared; first++) {
            int error = add_close(actions, first);
            if (error)
                return error;
        }
    }
    action_adder *next = lookup_next("posix_spawn_file_actions_addclosefrom_np");
    return next(actions, first);
}
