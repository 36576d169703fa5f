#include "base/arch/signal_frame.h"

#include "base/arch/unwind.h"
#include "base/numbers.h"

#include <string.h>

/* aarch64 has no red zone, but Go keeps a word there. */
enum { STATE_ALIGNMENT = 64, RED_ZONE_BYTES = 128 };

#if defined(__x86_64__)

/* The frame starts with the handler's return address. */
enum { CONTEXT_OFFSET = sizeof(void *) };

static void shift_pointers(ucontext_t *context, uintptr_t shift)
{
    if (context->uc_mcontext.fpregs)
        context->uc_mcontext.fpregs = (void *)((uintptr_t)context->uc_mcontext.fpregs + shift);
}

#else

enum { CONTEXT_OFFSET = sizeof(siginfo_t) };

/* Long vector registers do not fit into the context, and one record points to the rest. */
static void shift_pointers(ucontext_t *context, uintptr_t shift)
{
    for (struct _aarch64_ctx *record = (void *)context->uc_mcontext.__reserved; record->size;
         record = (void *)((char *)record + record->size)) {
        if (record->magic == EXTRA_MAGIC)
            ((struct extra_context *)record)->datap += shift;
    }
}

#endif

static ucontext_t *context_in(uintptr_t frame)
{
    return (ucontext_t *)(frame + CONTEXT_OFFSET);
}

bool arch_signal_frame_has(uintptr_t frame, const void *context)
{
    return context == context_in(frame);
}

uintptr_t arch_signal_frame_copy(uintptr_t frame)
{
    const ucontext_t *context = context_in(frame);
    uintptr_t start = (uintptr_t)context->uc_stack.ss_sp, top = start + context->uc_stack.ss_size;
    uintptr_t interrupted = arch_context_register(context, ARCH_SP);
    if (frame < start || frame >= top || (interrupted >= start && interrupted <= top))
        return 0;
    uintptr_t shift = align_down(interrupted - RED_ZONE_BYTES - top, STATE_ALIGNMENT);
    memmove((void *)(frame + shift), (const void *)frame, top - frame);
    shift_pointers(context_in(frame + shift), shift);
    return shift;
}
