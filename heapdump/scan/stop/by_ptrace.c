/* Nothing stays stopped, whatever happens to the caller: the threads go on when the helper ends,
 * and the helper stops none until it is sure to be killed with the calling thread. */
#include "heapdump/scan/stop/by_ptrace.h"

#include "base/numbers.h"
#include "base/os/helper_process.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/tasks.h"
#include "base/os/timers.h"
#include "base/os/trace.h"
#include "base/os/wait.h"
#include "base/own_memory.h"
#include "heapdump/scan/stop/restart.h"

#define HELPER_STACK_BYTES (64 * KIB)
#define LIFE_CHECK_NS (10 * NS_PER_MS)
/* How long either side waits for an answer that is overdue. */
#define PATIENCE_NS NS_PER_SECOND

enum command { COMMAND_NONE, COMMAND_START, COMMAND_STOP, COMMAND_END };

/* `command` hands the world back and forth: only one side touches it at a time. */
static struct {
    atomic_int command;
    struct world *world;
    int process_id; /* 0 while there is no helper */
    int parent_id;
    char *stack;
} helper;

static void post(enum command command)
{
    /* Pairs with the other side's load. */
    helper.command = command;
    os_wake_one(&helper.command);
}

/* The helper's side. */

static void take_registers(struct world *world, struct world_thread *thread)
{
    struct user_regs_struct integers = {0};
    if (!trace_get_registers(thread->id, NT_PRSTATUS, &integers, sizeof integers))
        return;
    thread->state = THREAD_TRACED;
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        thread->registers[number] = arch_traced_register(&integers, number);
    thread->thread_pointer = arch_traced_thread_pointer(&integers);
    if (ARCH_THREAD_POINTER_REGSET)
        trace_get_registers(thread->id, ARCH_THREAD_POINTER_REGSET, &thread->thread_pointer,
                            sizeof thread->thread_pointer);
    /* Most calls restart by themselves; epoll_wait and a few others would fail. */
    struct system_call call;
    if (arch_traced_call(&integers, &call) && restart_complete_traced(&call, &thread->seen_call)) {
        arch_traced_restart(&integers, &call);
        trace_set_registers(thread->id, NT_PRSTATUS, &integers, sizeof integers);
    }
    world_add_registers(world, (struct register_bytes){&integers, sizeof integers});

    char vectors[ARCH_VECTOR_BYTES];
    size_t bytes = trace_get_registers(thread->id, ARCH_VECTOR_REGSET, vectors, sizeof vectors);
    world_add_registers(world, (struct register_bytes){vectors, bytes});
}

/* Returns whether the thread has yet to stop. */
static bool poll_thread(struct world *world, struct world_thread *thread)
{
    enum trace_state state = trace_poll(thread->id);
    /* The kernel does not report the main thread's end while others live. */
    if (state == TRACE_RUNNING &&
        !(thread->id == helper.parent_id && task_main_has_ended(thread->id)))
        return true;
    if (state == TRACE_STOPPED)
        take_registers(world, thread);
    else
        thread->state = THREAD_ENDED;
    return false;
}

static void stop_threads(struct world *world)
{
    for (struct world_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->state == THREAD_RUNNING && !thread->is_attached)
            thread->is_attached = trace_interrupt(thread->id);
    }
    bool is_waiting = true;
    for (unsigned round = 0; is_waiting; round++) {
        is_waiting = false;
        for (struct world_thread *thread = world_begin(world); thread < world_end(world);
             thread++) {
            if (thread->state == THREAD_RUNNING && thread->is_attached)
                is_waiting |= poll_thread(world, thread);
        }
        is_waiting = is_waiting && world_pause(world->deadline_ns, round);
    }
}

/* Another thread's exec may have ended the caller before the helper was bound to it. The parent's
 * ID does not show that, so only an answer does. */
static bool bind_to_caller(void)
{
    helper_process_end_with_parent();
    if (helper_process_parent_id() != helper.parent_id)
        return false;
    post(COMMAND_NONE);
    os_wait_while_for(&helper.command, COMMAND_NONE, PATIENCE_NS);
    return helper.command != COMMAND_NONE;
}

static int run_helper(void *unused)
{
    (void)unused;
    if (!bind_to_caller())
        return 0;
    /* Pairs with post. */
    for (int command; (command = helper.command) != COMMAND_END;) {
        if (command == COMMAND_STOP) {
            stop_threads(helper.world);
            post(COMMAND_NONE);
        }
        os_wait_while(&helper.command, COMMAND_NONE);
    }
    return 0;
}

/* The caller's side. */

bool by_ptrace_is_holding(void)
{
    if (helper.process_id && helper_process_has_ended(helper.process_id))
        helper.process_id = 0;
    return helper.process_id != 0;
}

static void end_helper(void)
{
    if (!helper.process_id)
        return;
    /* The command is for a helper that may not be killed, and the kill for one that is stuck. */
    post(COMMAND_END);
    helper_process_kill_and_wait(helper.process_id);
    helper.process_id = 0;
}

/* False if the helper is gone. */
static bool await_answer(struct world *world, enum command command)
{
    /* Pairs with post. */
    while (helper.command == (int)command && by_ptrace_is_holding()) {
        os_wait_while_for(&helper.command, command, LIFE_CHECK_NS);
        if (os_clock_ns(CLOCK_MONOTONIC) > world->deadline_ns + PATIENCE_NS)
            end_helper();
    }
    if (by_ptrace_is_holding())
        return true;
    for (struct world_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        thread->is_attached = false;
        if (thread->state == THREAD_TRACED)
            thread->state = THREAD_RUNNING;
    }
    return false;
}

static bool start_helper(struct world *world)
{
    helper.world = world;
    helper.command = COMMAND_START;
    helper.parent_id = os_process_id();
    if (!helper.stack)
        helper.stack = own_memory_map(HELPER_STACK_BYTES);
    int id = helper.stack
                 ? helper_process_start(run_helper, NULL, helper.stack + HELPER_STACK_BYTES)
                 : -1;
    if (id < 0)
        return false;
    helper.process_id = id;
    trace_allow(id);
    return await_answer(world, COMMAND_START);
}

void by_ptrace_stop_threads(struct world *world)
{
    if (!helper.process_id && !start_helper(world))
        return;
    os_timers_postpone_others(RESERVED_SIGNAL);
    post(COMMAND_STOP);
    await_answer(world, COMMAND_STOP);
}

void by_ptrace_resume_threads(void)
{
    end_helper();
    own_memory_unmap(helper.stack);
    helper.stack = NULL;
}
