/* A call's number is taken from the code that made it where that shows it, since code cannot be out
 * of date. Code of an unknown shape gives no answer. Then the call that /proc showed counts, but
 * only if the stack pointer, the pc and all arguments are still the same. */
#include "heapdump/scan/stop/restart.h"

#include "base/arch/thread_state.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/readable.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/timers.h"
#include "base/side_stack.h"
#include "sampler/stack/unwinder.h"

#include <string.h>
#include <sys/syscall.h>

/* Between a glibc function and the instruction that it shares with others. */
enum { MAX_SHARED_FRAMES = 3 };

static bool is_same_call(const struct system_call *call, const struct system_call *seen)
{
    /* A sleep that a debugger has interrupted goes on as restart_syscall, which a handler ends. */
    return call->pc == seen->pc && call->sp == seen->sp && seen->number != SYS_restart_syscall &&
           (call->number == SYSTEM_CALL_UNKNOWN || call->number == seen->number) &&
           !memcmp(call->arguments + ARCH_FIRST_KEPT_ARGUMENT,
                   seen->arguments + ARCH_FIRST_KEPT_ARGUMENT,
                   (SYSTEM_CALL_ARGUMENTS - ARCH_FIRST_KEPT_ARGUMENT) * sizeof *call->arguments);
}

static bool is_readable(uintptr_t start, size_t bytes)
{
    return readable_check(&(struct readable_range){0}, start, bytes);
}

static bool can_read_code_before(uintptr_t pc)
{
    return is_readable(pc - ARCH_CALL_SETUP_BYTES, ARCH_CALL_SETUP_BYTES);
}

/* From glibc 2.41 on, all cancellable calls share one function, whose seventh argument is the
 * number. That lies on the stack, and counts if the caller's code pushes the same constant. */
static long number_from_libc_caller(const ucontext_t *context)
{
    struct unwinder_frame frame = {0};
    uintptr_t *registers = frame.registers;
    arch_context_registers(context, registers);
    for (int depth = 0; depth < MAX_SHARED_FRAMES; depth++) {
        if (!lookup_is_in_libc(--registers[ARCH_PC]) || unwinder_step(&frame) != UNWINDER_STEPPED ||
            !lookup_is_in_libc(registers[ARCH_PC]) || !can_read_code_before(registers[ARCH_PC]) ||
            !is_readable(registers[ARCH_SP], sizeof(uintptr_t)))
            break;
        uintptr_t argument = *(const uintptr_t *)registers[ARCH_SP];
        if (arch_pushes_call_number(registers[ARCH_PC], argument))
            return (long)argument;
    }
    return SYSTEM_CALL_UNKNOWN;
}

static long number_from_code(const struct system_call *call, const ucontext_t *context)
{
    long number =
        can_read_code_before(call->pc) ? arch_constant_call_number(call->pc) : SYSTEM_CALL_UNKNOWN;
    return number == SYSTEM_CALL_UNKNOWN ? number_from_libc_caller(context) : number;
}

bool restart_complete_traced(struct system_call *call, const struct system_call *seen)
{
    if (call->number == SYSTEM_CALL_UNKNOWN || ARCH_FIRST_KEPT_ARGUMENT > 0) {
        if (!is_same_call(call, seen))
            return false;
        *call = *seen;
    }
    /* Any other call that failed with EINTR has done nothing. */
    return call->number != SYS_close;
}

bool restart_complete_signalled(struct system_call *call, const ucontext_t *context,
                                const struct system_call *seen)
{
    if (call->number == SYSTEM_CALL_UNKNOWN)
        call->number = number_from_code(call, context);
    return restart_complete_traced(call, seen);
}

static bool program_handler_is_due(const ucontext_t *context)
{
    for (uint64_t pending = reserved_signal_others_due(context); pending; pending &= pending - 1) {
        struct kernel_sigaction action = {0};
        os_signal_action(__builtin_ctzll(pending) + 1, NULL, &action);
        if (os_signal_is_handler(action.handler))
            return true;
    }
    return false;
}

void restart_on_return(ucontext_t *context, const struct system_call *call)
{
    if (!program_handler_is_due(context))
        arch_signalled_restart(context, call);
}

static bool identify(const ucontext_t *context, struct system_call *call)
{
    return arch_signalled_call(context, call) &&
           restart_complete_signalled(call, context, &(struct system_call){0});
}

static void identify_and_restart(void *context)
{
    struct system_call call;
    if (identify(context, &call))
        restart_on_return(context, &call);
}

void restart_interrupted_call(ucontext_t *context)
{
    side_stack_try(identify_and_restart, context);
}

static void save_restart(ucontext_t *context)
{
    if (arch_signalled_before_restart(context))
        restart_interrupted_call(context);
}

void restart_expect_timer_signals(void)
{
    reserved_signal_end_with(save_restart);
}

static bool is_on_timed_socket(const struct system_call *call)
{
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return descriptor_has_timeout((int)call->arguments[0], false);
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect:
        return descriptor_has_timeout((int)call->arguments[0], true);
    default:
        return false;
    }
}

/* The kernel writes these into every frame of a thread, and handlers that switch contexts keep
 * them. */
static bool is_like_frame(const ucontext_t *found, const ucontext_t *ours)
{
    return found->uc_flags == ours->uc_flags && found->uc_link == ours->uc_link &&
           found->uc_stack.ss_size == ours->uc_stack.ss_size;
}

/* A handler that has interrupted the call has left its frame below the stack pointer. Ours must lie
 * elsewhere, and shows how large a frame is. */
static bool may_follow_handler_on_same_stack(const ucontext_t *context, uintptr_t sp)
{
    enum { HEAD_BYTES = offsetof(ucontext_t, uc_stack) + sizeof(stack_t) };
    uintptr_t start = (uintptr_t)context->uc_stack.ss_sp, bytes = context->uc_stack.ss_size;
    if ((uintptr_t)context - start >= bytes || sp - start <= bytes)
        return true;
    size_t reach_bytes = 2 * (start + bytes - (uintptr_t)context) + ARCH_RED_ZONE_BYTES;
    struct readable_range range = {0};
    for (uintptr_t at = align_down(sp - HEAD_BYTES, _Alignof(ucontext_t));
         sp - at <= reach_bytes && readable_check(&range, at, HEAD_BYTES);
         at -= _Alignof(ucontext_t)) {
        if (is_like_frame((const ucontext_t *)at, context))
            return true;
    }
    return false;
}

static uint64_t signals_open_in(const struct system_call *call, const ucontext_t *context)
{
    switch (call->number) {
    case SYS_rt_sigsuspend:
    case SYS_pselect6:
    case SYS_ppoll:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_pgetevents:
    case SYS_io_uring_enter:
    case SYS_ioctl: /* a virtual CPU has a mask of its own */
        return UINT64_MAX;
    default:
        return ~os_signal_bits(&context->uc_sigmask);
    }
}

void restart_after_sample(ucontext_t *context, uint64_t (*handled_on_signal_stack)(void))
{
    struct system_call call;
    if (!identify(context, &call))
        return;
    bool may_follow_handler = may_follow_handler_on_same_stack(context, call.sp) ||
                              handled_on_signal_stack() & signals_open_in(&call, context);
    if (!may_follow_handler || (os_cpu_timers_interrupt_calls() && is_on_timed_socket(&call)))
        restart_on_return(context, &call);
}
