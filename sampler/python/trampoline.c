#include "sampler/python/trampoline.h"

#include "base/compiler.h"
#include "base/os/readable.h"

#include <string.h>

/* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
#define X86_PLAIN "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3"
/* push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret */
#define X86_FRAMED "\x55\x48\x89\xe5\xff\xd1\x5d\xc3"
/* stp x29,x30,[sp,-16]!; mov x29,sp; blr x3; ldp x29,x30,[sp],16 */
#define ARM_FRAMED "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x60\x00\x3f\xd6\xfd\x7b\xc1\xa8"

#define CODE(text) text, sizeof(text) - 1

/* Each rule holds for the bytes from `first` to `last`. */
static const struct stretch {
    const char *code;
    size_t bytes;
    size_t first, last;
    struct rule rule;
} stretches[] = {
    {CODE(X86_PLAIN), 4, 6, {{16}, -8, RULE_FP_UNCHANGED}},
    {CODE(X86_PLAIN), 0, 0, {{8}, -8, RULE_FP_UNCHANGED}},
    {CODE(X86_PLAIN), 10, 10, {{8}, -8, RULE_FP_UNCHANGED}},
    {CODE(X86_FRAMED), 1, 6, {{16}, -8, -16}},
    {CODE(X86_FRAMED), 0, 0, {{8}, -8, RULE_FP_UNCHANGED}},
    {CODE(X86_FRAMED), 7, 7, {{8}, -8, RULE_FP_UNCHANGED}},
    {CODE(ARM_FRAMED), 4, 12, {{16}, -8, -16}},
};

bool python_trampoline_rule(uintptr_t address, struct rule *rule)
{
    struct readable_range readable = {0};
    for (const struct stretch *stretch = stretches; stretch < stretches + COUNT_OF(stretches);
         stretch++) {
        for (size_t offset = stretch->first; offset <= stretch->last; offset++) {
            uintptr_t start = address - offset;
            if (readable_check(&readable, start, stretch->bytes) &&
                memcmp((const void *)start, stretch->code, stretch->bytes) == 0) {
                *rule = stretch->rule;
                return true;
            }
        }
    }
    return false;
}
