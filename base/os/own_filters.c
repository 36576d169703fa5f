#include "base/os/own_filters.h"

#include "base/arch/arch.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

enum { WORD_BITS = 32 };
enum scope { THREAD, PROCESS, SCOPE_COUNT };

/* Never freed, as the kernel's are not. */
struct own_filter {
    struct own_filter *next[SCOPE_COUNT];
    atomic_size_t length; /* 0 once withdrawn */
    struct sock_filter code[];
};

atomic_bool own_filters_were_added;
static struct own_filter *_Atomic of_process;
static __thread struct own_filter *_Atomic of_thread;

size_t own_filters_bytes_for(const struct sock_fprog *program)
{
    return sizeof(struct own_filter) + program->len * sizeof *program->filter;
}

static void push(struct own_filter *filter, enum scope scope)
{
    struct own_filter *_Atomic *list = scope == PROCESS ? &of_process : &of_thread;
    filter->next[scope] = *list;
    while (!atomic_compare_exchange_weak(list, &filter->next[scope], filter)) {
    }
}

void own_filters_share(void)
{
    for (struct own_filter *filter = of_thread; filter; filter = filter->next[THREAD])
        push(filter, PROCESS);
    of_thread = NULL;
}

void own_filters_add(struct own_filter *filter, const struct sock_fprog *program,
                     bool is_for_all_threads)
{
    memcpy(filter->code, program->filter, program->len * sizeof *program->filter);
    filter->length = program->len;
    own_filters_were_added = true;
    push(filter, THREAD);
    /* The kernel gives the other threads this one's earlier filters too. */
    if (is_for_all_threads)
        own_filters_share();
}

void own_filters_withdraw(struct own_filter *filter)
{
    filter->length = 0;
}

bool own_filters_exist(void)
{
    return own_filters_were_added && (of_process || of_thread);
}

/* The machine of classic BPF. The kernel may not have checked the code yet, so all is bounded. */
struct machine {
    const struct seccomp_data *call;
    uint32_t a, x, memory[BPF_MEMWORDS];
};

static uint32_t load(const struct machine *machine, struct sock_filter step)
{
    uint32_t word = step.k;
    if (BPF_MODE(step.code) == BPF_MEM)
        return machine->memory[step.k % BPF_MEMWORDS];
    if (BPF_MODE(step.code) == BPF_LEN)
        return sizeof *machine->call;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *machine->call - sizeof word)
        memcpy(&word, (const char *)machine->call + step.k, sizeof word);
    return word;
}

static uint32_t compute(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % WORD_BITS;
    case BPF_RSH:
        return a >> b % WORD_BITS;
    default:
        return -a;
    }
}

static size_t steps_to_skip(struct sock_filter step, uint32_t a, uint32_t b)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == b ? step.jt : step.jf;
    case BPF_JGT:
        return a > b ? step.jt : step.jf;
    case BPF_JGE:
        return a >= b ? step.jt : step.jf;
    case BPF_JSET:
        return a & b ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static uint32_t verdict_of(const struct own_filter *filter, const struct seccomp_data *call)
{
    struct machine machine = {.call = call};
    for (size_t at = 0, length = filter->length; at < length; at++) {
        struct sock_filter step = filter->code[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.a = load(&machine, step);
            break;
        case BPF_LDX:
            machine.x = load(&machine, step);
            break;
        case BPF_ST:
            machine.memory[step.k % BPF_MEMWORDS] = machine.a;
            break;
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = machine.x;
            break;
        case BPF_ALU:
            machine.a = compute(BPF_OP(step.code), machine.a, operand);
            break;
        case BPF_JMP:
            at += steps_to_skip(step, machine.a, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.x = machine.a;
            else
                machine.a = machine.x;
        }
    }
    return SECCOMP_RET_ALLOW;
}

/* A trap counts too: hprof often runs with SIGSYS blocked, and most handlers end the program. So
 * does an error from rt_sigreturn, which has no caller to return it to. */
static bool any_forbids(enum scope scope, const struct seccomp_data *call)
{
    const struct own_filter *filter = scope == PROCESS ? of_process : of_thread;
    for (; filter; filter = filter->next[scope]) {
        uint32_t action = verdict_of(filter, call) & SECCOMP_RET_ACTION_FULL;
        if (action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
            action == SECCOMP_RET_TRAP ||
            (action == SECCOMP_RET_ERRNO && call->nr == SYS_rt_sigreturn))
            return true;
    }
    return false;
}

bool own_filters_forbid(long number, const long arguments[OWN_FILTERS_CALL_ARGUMENTS])
{
    struct seccomp_data call = {.nr = (int)number, .arch = ARCH_AUDIT_NUMBER};
    memcpy(call.args, arguments, sizeof call.args);
    return any_forbids(PROCESS, &call) || any_forbids(THREAD, &call);
}
