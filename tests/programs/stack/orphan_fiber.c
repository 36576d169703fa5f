/* A fiber's unwind tables lead into the stack of the thread that started it. The fiber goes on
 * allocating after that stack is unmapped. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 256 * 1024 };

static ucontext_t fiber, outside;
static void *volatile block;

void call_on_stack(void (*function)(void), char *top);
__asm__(".text\n"
        "call_on_stack:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "push %rbp\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa %rbp, 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsi, %rsp\n"
        "call *%rdi\n"
        "ud2\n"
#else
        "stp x29, x30, [sp, #-16]!\n"
        "mov x29, sp\n"
        ".cfi_def_cfa x29, 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov sp, x1\n"
        "blr x0\n"
        "brk 0\n"
#endif
        ".cfi_endproc\n");

static char *map_stack(void)
{
    char *start = mmap(NULL, 2 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start, STACK_BYTES, PROT_READ | PROT_WRITE);
    return start;
}

static void run_fiber(void)
{
    for (volatile int turn = 1;; turn++) {
        free(block);
        block = malloc(1000);
        if (turn % 10 == 0)
            swapcontext(&fiber, &outside);
    }
}

static void *start_fiber(void *stack)
{
    volatile int has_started = 0;
    getcontext(&outside);
    if (!has_started++)
        call_on_stack(run_fiber, (char *)stack + STACK_BYTES);
    return NULL;
}

int main(void)
{
    char *thread_stack = map_stack();
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, thread_stack, STACK_BYTES);
    pthread_create(&thread, &attributes, start_fiber, map_stack());
    pthread_join(thread, NULL);
    mprotect(thread_stack, STACK_BYTES, PROT_NONE);
    swapcontext(&outside, &fiber);
}
