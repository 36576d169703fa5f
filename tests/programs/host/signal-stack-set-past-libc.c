/* A signal stack that no wrapper has seen serves a handler that was set before it. */
#define _GNU_SOURCE
#include "host.h"

#include <signal.h>
#include <sys/syscall.h>

enum { STACK_BYTES = 1 << 17, PATIENCE_MS = 3000, STEP_MS = 10 };

static char stack[STACK_BYTES];
static volatile int is_on_it;

static void note_stack(int number)
{
    (void)number;
    char *frame = __builtin_frame_address(0);
    is_on_it = frame > stack && frame < stack + sizeof stack;
}

static long set_stack(const stack_t *wanted)
{
#if defined(__x86_64__)
    long result = SYS_sigaltstack;
    __asm__ volatile("syscall" : "+a"(result) : "D"(wanted), "S"(0L) : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = (long)wanted;
    __asm__ volatile("mov x1, #0\n mov x8, %1\n svc #0"
                     : "+r"(result)
                     : "i"(SYS_sigaltstack)
                     : "x1", "x8", "memory");
#endif
    return result;
}

int main(void)
{
    struct sigaction action = {.sa_handler = note_stack, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(set_stack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}) == 0);
    for (int ms = 0; ms < PATIENCE_MS && !is_on_it; ms += STEP_MS) {
        work_ms(STEP_MS);
        raise(SIGUSR1);
    }
    CHECK(is_on_it);
    return 0;
}
