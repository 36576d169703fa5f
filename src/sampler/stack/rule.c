/* libunwind takes one step over made-up registers and memory. Each made-up value has a tag of its
 * own in its upper half, so the result shows which register or load it came from, and at what
 * offset. */
#include "sampler/stack/rule.h"

#include "base/os/readable.h"
#include "sampler/stack/unwinder.h"

enum { MAX_LOADS = 2 * ARCH_REGISTER_COUNT, TAG_SHIFT = 32 };

struct loads {
    uintptr_t addresses[MAX_LOADS];
    int count;
};

/* No real address has the top bit. Scattered tags keep a sum of two from passing for a third, and
 * the middle of the lower half leaves room for offsets of either sign. */
static uintptr_t tagged(int source)
{
    static const uint32_t scatter = 0x9e3779b1, top_bit = UINT32_C(1) << (TAG_SHIFT - 1);
    uint32_t number = (uint32_t)source + 1;
    return (uintptr_t)(number * number * scatter | top_bit) << TAG_SHIFT | top_bit;
}

static uintptr_t tagged_load(int index)
{
    return tagged(ARCH_REGISTER_COUNT + index);
}

static bool same_tag(uintptr_t a, uintptr_t b)
{
    return a >> TAG_SHIFT == b >> TAG_SHIFT;
}

static bool make_up_load(uintptr_t address, uintptr_t *word, void *context)
{
    struct loads *loads = context;
    /* For DW_OP_deref, libunwind loads the word again for each of its bytes. */
    for (int i = 0; i < loads->count; i++) {
        if (loads->addresses[i] == address) {
            *word = tagged_load(i);
            return true;
        }
    }
    if ((intptr_t)address >= 0 || loads->count == MAX_LOADS)
        return false;
    loads->addresses[loads->count] = address;
    *word = tagged_load(loads->count++);
    return true;
}

/* Whether the value was loaded from a fixed offset from `base`. */
static bool loaded_from(const struct loads *loads, uintptr_t value, uintptr_t base, int32_t *offset)
{
    for (int i = 0; i < loads->count; i++) {
        if (value == tagged_load(i) && same_tag(loads->addresses[i], base)) {
            *offset = (int32_t)(loads->addresses[i] - base);
            return true;
        }
    }
    return false;
}

static enum rule_kind decode(const uintptr_t *outer, const struct loads *loads, struct rule *rule)
{
    uintptr_t cfa = outer[ARCH_SP], sp = tagged(ARCH_SP), fp = tagged(ARCH_FP);
    enum rule_kind kind = RULE_REALIGNED;
    if (same_tag(cfa, sp) || same_tag(cfa, fp)) {
        kind = same_tag(cfa, sp) ? RULE_FROM_SP : RULE_FROM_FP;
        rule->cfa_offset = (int32_t)(cfa - (kind == RULE_FROM_SP ? sp : fp));
    } else if (!loaded_from(loads, cfa, fp, &rule->cfa_offset)) {
        return RULE_COMPLEX;
    }

    rule->fp_offset = RULE_FP_UNCHANGED;
    if (outer[ARCH_FP] != fp &&
        !loaded_from(loads, outer[ARCH_FP], kind == RULE_REALIGNED ? fp : cfa, &rule->fp_offset))
        return RULE_COMPLEX;

    if (loaded_from(loads, outer[ARCH_PC], cfa, &rule->return_offset))
        return kind;
    bool is_leaf = kind == RULE_FROM_SP && rule->fp_offset == RULE_FP_UNCHANGED &&
                   outer[ARCH_PC] == tagged(ARCH_LINK_REGISTER);
    return is_leaf ? RULE_LEAF : RULE_COMPLEX;
}

static bool is_signal_return(uintptr_t address, const struct module *module)
{
    bool is_readable =
        module && module->has_plain_code && address + ARCH_CODE_WINDOW_BYTES <= module->code_end;
    return (is_readable ||
            readable_check(&(struct readable_range){0}, address, ARCH_CODE_WINDOW_BYTES)) &&
           arch_is_signal_return((const uint8_t *)address);
}

static bool is_fiber_return(uintptr_t address)
{
    static _Atomic uintptr_t fiber_return;
    if (!fiber_return)
        fiber_return = arch_fiber_return_address();
    return address == fiber_return;
}

enum rule_kind rule_learn(uintptr_t address, const struct module *module, struct rule *rule)
{
    uintptr_t return_address = address + 1;
    if (!return_address || is_fiber_return(return_address))
        return RULE_NO_FRAME;
    if (is_signal_return(return_address, module) || is_signal_return(address, module))
        return RULE_SIGNAL;

    struct loads loads = {0};
    struct unwinder_frame frame = {.read = make_up_load, .context = &loads};
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        frame.registers[number] = number == ARCH_PC ? address : tagged(number);
    switch (unwinder_step(&frame)) {
    case UNWINDER_STEPPED:
        return decode(frame.registers, &loads, rule);
    case UNWINDER_AT_END:
        return RULE_ENTRY;
    case UNWINDER_NO_TABLE:
        /* The loader's entry point, which runs the libraries' constructors, has no table. */
        return module && module->is_loader ? RULE_ENTRY : RULE_MISSING;
    case UNWINDER_FAILED:
        return RULE_COMPLEX;
    default:
        return RULE_PENDING;
    }
}
