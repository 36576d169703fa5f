/* Switches by hand to an array in its own stack, while a frame below the array holds a block.
 * Arguments: how it switches, and whether "main" then exits or a "thread" sleeps. */
#include "../leaks/case.h"

enum { ARRAY_BYTES = 65536 };

static volatile int ready;
static const char *how, *who;
static __attribute__((used)) void *saved_sp;

/* Each calls the function at the new stack pointer, and never returns. */
typedef void stack_switch(void *sp, void (*function)(void));
stack_switch without_tables, ending_the_chain, with_stale_tables;

#if defined(__x86_64__)
#define SWITCH "mov %rsp, saved_sp(%rip)\n mov %rdi, %rsp\n call *%rsi\n ud2\n"
#define NO_CALLER ".cfi_undefined rip\n"
#else
#define SWITCH "mov sp, x0\n blr x1\n brk 0\n"
#define NO_CALLER ".cfi_undefined x30\n"
#endif
__asm__(".text\n"
        "without_tables:\n" SWITCH /**/
        "ending_the_chain:\n.cfi_startproc\n" NO_CALLER SWITCH ".cfi_endproc\n"
        "with_stale_tables:\n.cfi_startproc\n" SWITCH ".cfi_endproc\n");

static void fiber_main(void)
{
    if (!strcmp(who, "main"))
        exit(0);
    ready = 1;
    sleep_for_ever();
}

HELPER void fill(void *volatile *slot)
{
    *slot = malloc(100);
}

HELPER void hold_and_switch(void *sp)
{
    void *volatile local;
    fill(&local);
    scrub();
    if (!strcmp(how, "without-tables"))
        without_tables(sp, fiber_main);
    else if (!strcmp(how, "ending-the-chain"))
        ending_the_chain(sp, fiber_main);
    else
        with_stale_tables(sp, fiber_main);
    free(local);
}

static void *own_the_array(void *unused)
{
    _Alignas(16) char array[ARRAY_BYTES] = {0};
    hold_and_switch(array + sizeof array - 16);
    return NULL;
}

/* The tables lead from the new stack straight to this function's caller, as if nothing were amiss.
 * That happens by luck when the array is the top of its frame. */
#if defined(__x86_64__)
void *own_the_array_by_luck(void *unused);
__asm__(".text\n"
        "lucky_switch:\n.cfi_startproc\n push %rbx\n.cfi_def_cfa_offset 16\n" SWITCH
        ".cfi_endproc\n"
        "own_the_array_by_luck:\n.cfi_startproc\n"
        "sub $0x10008, %rsp\n.cfi_def_cfa_offset 0x10010\n"
        "lea 0x10000(%rsp), %rdi\n call hold_and_switch_by_luck\n ud2\n.cfi_endproc\n");
stack_switch lucky_switch;

static __attribute__((used)) void hold_and_switch_by_luck(void *sp)
{
    void *volatile local;
    fill(&local);
    scrub();
    lucky_switch(sp, fiber_main);
    free(local);
}
#else
#define own_the_array_by_luck own_the_array
#endif

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    how = argv[1];
    who = argv[2];
    void *(*owner)(void *) = strcmp(how, "by-luck") ? own_the_array : own_the_array_by_luck;
    if (!strcmp(who, "main"))
        sink = owner(NULL);
    start_thread(owner, NULL);
    wait_until(&ready, 1);
    return 0;
}
