#include "heapdump/scan/stop/by_ptrace.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/tasks.h"
#include "base/own_memory.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define HELPER_STACK_BYTES (64 * KIB)
#define LIFE_CHECK_NS (10 * NS_PER_MS)

enum command { COMMAND_NONE, COMMAND_STOP, COMMAND_RESUME };
enum { PTRACE_EVENT_SHIFT = 16 };

/* `command` hands the world back and forth: only one side touches it at a time. */
static struct {
    atomic_int command;
    struct world *world;
    int process_id; /* 0 while there is no helper */
    char *stack;
} helper;

static void post(enum command command)
{
    /* Pairs with the other side's load. */
    helper.command = command;
    OS_CALL(SYS_futex, &helper.command, FUTEX_WAKE_PRIVATE, 1);
}

/* The helper's side. It runs on the caller's TLS with all signals blocked. */

/* Returns how many bytes were moved. */
static size_t move_registers(int request, int id, int set, void *data, size_t bytes)
{
    struct iovec buffer = {data, bytes};
    return OS_CALL(SYS_ptrace, request, id, set, &buffer) == 0 ? buffer.iov_len : 0;
}

static void take_registers(struct world *world, struct held_thread *thread)
{
    struct user_regs_struct integers = {0};
    if (!move_registers(PTRACE_GETREGSET, thread->id, NT_PRSTATUS, &integers, sizeof integers))
        return;
    thread->hold = THREAD_TRACED;
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        thread->registers[number] = arch_traced_register(&integers, number);
    thread->thread_pointer = arch_traced_thread_pointer(&integers);
    if (ARCH_THREAD_POINTER_REGSET)
        move_registers(PTRACE_GETREGSET, thread->id, ARCH_THREAD_POINTER_REGSET,
                       &thread->thread_pointer, sizeof thread->thread_pointer);
    /* Most calls restart by themselves; epoll_wait and a few others would fail. */
    if (arch_traced_restart(&integers, &thread->call))
        move_registers(PTRACE_SETREGSET, thread->id, NT_PRSTATUS, &integers, sizeof integers);
    world_add_registers(world, (struct register_bytes){&integers, sizeof integers});

    char vectors[ARCH_VECTOR_BYTES];
    size_t bytes =
        move_registers(PTRACE_GETREGSET, thread->id, ARCH_VECTOR_REGSET, vectors, sizeof vectors);
    world_add_registers(world, (struct register_bytes){vectors, bytes});
}

/* Returns whether the thread has yet to stop. */
static bool poll_thread(struct world *world, struct held_thread *thread)
{
    int status = 0;
    long result = OS_CALL(SYS_wait4, thread->id, &status, __WALL | WNOHANG, NULL);
    /* The kernel does not report the main thread's end while others live. */
    if (result == 0 && !(thread->id == OS_CALL(SYS_getppid) && task_main_has_ended(thread->id)))
        return true;
    if (result <= 0 || !WIFSTOPPED(status)) {
        thread->hold = THREAD_ENDED;
        return false;
    }
    /* A signal got there first, and is the tracer's to pass on. */
    if (status >> PTRACE_EVENT_SHIFT == 0)
        thread->pending_signal = WSTOPSIG(status);
    take_registers(world, thread);
    return false;
}

static void seize_threads(struct world *world)
{
    for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->hold != THREAD_RUNNING || thread->is_seized)
            continue;
        thread->is_seized = OS_CALL(SYS_ptrace, PTRACE_SEIZE, thread->id) == 0;
        if (thread->is_seized)
            OS_CALL(SYS_ptrace, PTRACE_INTERRUPT, thread->id);
    }
    bool is_waiting = true;
    for (unsigned round = 0; is_waiting; round++) {
        is_waiting = false;
        for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++) {
            if (thread->hold == THREAD_RUNNING && thread->is_seized)
                is_waiting |= poll_thread(world, thread);
        }
        is_waiting = is_waiting && world_pause(world->deadline_ns, round);
    }
}

static void release_threads(const struct world *world)
{
    for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->hold == THREAD_TRACED)
            OS_CALL(SYS_ptrace, PTRACE_DETACH, thread->id, 0, thread->pending_signal);
    }
}

static int run_helper(void *parent_id)
{
    static const struct rlimit no_core_file = {0};
    OS_CALL(SYS_prlimit64, 0, RLIMIT_CORE, &no_core_file, NULL);
    OS_CALL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (OS_CALL(SYS_getppid) != (long)parent_id)
        return 0;
    for (;;) {
        /* Pairs with post. */
        switch (atomic_load(&helper.command)) {
        case COMMAND_STOP:
            seize_threads(helper.world);
            post(COMMAND_NONE);
            break;
        case COMMAND_RESUME:
            release_threads(helper.world);
            return 0;
        default:
            OS_CALL(SYS_futex, &helper.command, FUTEX_WAIT_PRIVATE, COMMAND_NONE, NULL);
        }
    }
}

/* The caller's side. */

static bool start_helper(struct world *world)
{
    helper.world = world;
    helper.command = COMMAND_NONE;
    if (!helper.stack)
        helper.stack = own_memory_map(HELPER_STACK_BYTES);
    if (!helper.stack)
        return false;
    int id = clone(run_helper, helper.stack + HELPER_STACK_BYTES,
                   CLONE_VM | CLONE_FILES | CLONE_UNTRACED, (void *)(long)os_process_id());
    if (id < 0)
        return false;
    helper.process_id = id;
    /* Yama lets a process trace its parent only by leave. */
    OS_CALL(SYS_prctl, PR_SET_PTRACER, id);
    return true;
}

/* The kernel lets go of the threads of a tracer that dies. */
static void forget_dead_helper(struct world *world)
{
    helper.process_id = 0;
    for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        thread->is_seized = false;
        if (thread->hold == THREAD_TRACED)
            thread->hold = THREAD_RUNNING;
    }
}

void by_ptrace_stop_threads(struct world *world)
{
    static const struct timespec life_check = {.tv_nsec = LIFE_CHECK_NS};
    if (!helper.process_id && !start_helper(world))
        return;
    post(COMMAND_STOP);
    /* Pairs with post. */
    while (helper.command == COMMAND_STOP) {
        OS_CALL(SYS_futex, &helper.command, FUTEX_WAIT_PRIVATE, COMMAND_STOP, &life_check);
        if (OS_CALL(SYS_wait4, helper.process_id, NULL, __WCLONE | WNOHANG, NULL) != 0) {
            forget_dead_helper(world);
            return;
        }
    }
}

void by_ptrace_resume_threads(void)
{
    if (helper.process_id) {
        post(COMMAND_RESUME);
        OS_CALL(SYS_wait4, helper.process_id, NULL, __WCLONE, NULL);
    }
    helper.process_id = 0;
    own_memory_unmap(helper.stack);
    helper.stack = NULL;
}
