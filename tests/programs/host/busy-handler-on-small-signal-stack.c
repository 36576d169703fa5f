/* Burns CPU in a handler whose signal stack has room for one signal frame but not for two, and then
 * with a signal stack too small for any. It must read back its own stack and mask. */
#include "host.h"

#include <signal.h>
#include <sys/mman.h>

enum { ROOMY = 1 << 16, SLACK = 1024, KERNEL_MINIMUM = 2048 };
static char *volatile deepest;

static void handler(int number)
{
    deepest = __builtin_frame_address(0);
    burn_ms(60);
}

static void use_stack(char *start, size_t bytes)
{
    stack_t stack = {.ss_sp = start, .ss_size = bytes}, seen;
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaltstack(NULL, &seen) == 0);
    CHECK(seen.ss_sp == start && seen.ss_size == bytes && seen.ss_flags == 0);
}

int main(void)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *guard = mmap(NULL, page + ROOMY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = guard + page;
    CHECK(mprotect(start, ROOMY, PROT_READ | PROT_WRITE) == 0);
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK}, seen;
    sigaction(SIGUSR1, &action, NULL);
    burn_ms(1); /* keeps lazy binding off the small stack */

    use_stack(start, ROOMY);
    raise(SIGUSR1);
    CHECK(deepest > start && deepest < start + ROOMY);
    size_t frame_bytes = start + ROOMY - deepest;

    size_t sizes[] = {2 * frame_bytes - 256, frame_bytes + SLACK};
    for (int i = 0; i < 2; i++) {
        use_stack(start, sizes[i]);
        raise(SIGUSR1);
        work_ms(30);
    }
    sigaction(SIGUSR1, NULL, &seen);
    CHECK(*(unsigned long *)&seen.sa_mask == 0);

    if (sigaltstack(&(stack_t){.ss_sp = start, .ss_size = KERNEL_MINIMUM}, NULL) == 0)
        work_ms(40);
    return 0;
}
