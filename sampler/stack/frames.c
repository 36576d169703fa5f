#include "sampler/stack/frames.h"

#include "base/own_memory.h"
#include "sampler/python/greenlet.h"
#include "sampler/python/interpreter.h"
#include "sampler/python/trampoline.h"
#include "sampler/stack/loss.h"

enum { MAX_FRAMES = 512 * 1024 };

void *_Atomic frame_table;
static atomic_size_t capacity;
static atomic_uint used = FRAME_FIRST_ENTRY;

bool frames_prepare(void)
{
    size_t unset = 0;
    if (!capacity)
        atomic_compare_exchange_strong(&capacity, &unset,
                                       own_table_affordable(MAX_FRAMES, sizeof(struct frame)));
    return own_memory_map_once(&frame_table, sizeof(struct frame_table));
}

static bool has_same_code(const struct frame *frame)
{
    return !frame->is_generated || jit_code_is_still_at(frame->jit, frame->address);
}

bool frames_is_current(const struct frame *frame)
{
    return module_still_holds(frame->module, frame->address) && has_same_code(frame);
}

/* A library that is loaded again finds its old entries, so reloading does not fill the table. */
static const struct frame *find_in_module(uintptr_t address, module_id module)
{
    /* Pairs with frames_add. */
    frame_id id = atomic_load_explicit(frames_bucket(frame_table, address), memory_order_acquire);
    for (; id != FRAME_NONE; id = frames_get(id)->next) {
        if (frames_get(id)->address == address && frames_get(id)->module == module &&
            has_same_code(frames_get(id)))
            return frames_get(id);
    }
    return NULL;
}

/* Racing threads may each add the same address, which only splits its samples over two stacks. */
const struct frame *frames_add(const struct frame *learnt)
{
    struct frame_table *table = frame_table;
    frame_id id = own_table_add(&table->entries, &used, capacity, sizeof *learnt);
    if (!id)
        return NULL;
    struct frame *frame = own_table_at(&table->entries, id, sizeof *frame);
    *frame = *learnt;
    frame->id = id;
    /* Pairs with frames_find and find_in_module. */
    while (!atomic_compare_exchange_weak_explicit(frames_bucket(table, frame->address),
                                                  &frame->next, frame->id, memory_order_release,
                                                  memory_order_relaxed)) {
    }
    return frame;
}

static void add_module(void *context)
{
    struct frame *frame = context;
    frame->module = module_find(frame->address);
}

const struct frame *frames_learn(uintptr_t address)
{
    if (used >= capacity)
        return NULL;
    struct frame frame = {.address = address};
    if (!module_find_known(address, &frame.module))
        stack_loss_try_aside(add_module, &frame);
    const struct frame *known = find_in_module(address, frame.module);
    if (known)
        return known;
    const struct module *module = module_get(frame.module);
    frame.kind = rule_learn(address, module, &frame.rule, &frame.thin_offset);
    frame.hidden = frame.kind == RULE_NO_FRAME || (module && module->is_hprof);
    frame.may_unload = module ? !module->is_permanent : frame.kind != RULE_NO_FRAME;
    python_notice_module(frame.module);
    if (python_is_loaded && !module && python_trampoline_rule(address, &frame.rule)) {
        frame.kind = RULE_FROM_SP;
        frame.hidden = true;
    }
    if (python_is_loaded && python_begins_greenlet(module, address))
        frame.kind = RULE_ENTRY;
    frame.is_generated = !module && frame.kind == RULE_MISSING;
    if (frame.is_generated)
        frame.jit = jit_code_at(address);
    /* Another thread may have learnt it meanwhile. */
    return find_in_module(address, frame.module) ?: frames_add(&frame);
}
