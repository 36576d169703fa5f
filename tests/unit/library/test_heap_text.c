#include "override/gperftools/text_forms.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "heapdump/stack_counters.h"
#include "sampler/stack/capture.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static uintptr_t return_address;

static NOINLINE stack_id stack_of_caller(void)
{
    struct call_site site = CALL_SITE();
    return_address = site.pc;
    return stack_capture(&site);
}

static void append(const char *text, size_t bytes, void *stream)
{
    fwrite(text, 1, bytes, stream);
}

static const char *text_of(void (*form)(heap_text_sink *sink, void *context))
{
    static char text[MIB];
    FILE *stream = fmemopen(text, sizeof text, "w");
    form(append, stream);
    fclose(stream);
    return text;
}

static int occurrences(const char *text, const char *piece)
{
    int count = 0;
    for (; (text = strstr(text, piece)); text++)
        count++;
    return count;
}

Test(heap_text, the_exact_form_has_totals_then_stacks_then_mappings)
{
    cr_assert(stack_counters_open());
    stack_id stack = stack_of_caller();
    struct sample_weight weight = byte_sampler_weight(100, SAMPLE_RATE_EXACT);
    stack_counters_add(stack, weight);
    stack_counters_remove(stack, weight, stack_counters_add(stack, weight));
    char start[200];
    snprintf(start, sizeof start,
             "heap profile:      1:      100 [     2:      200] @ heapprofile\n"
             "     1:      100 [     2:      200] @ 0x%08" PRIxPTR,
             return_address);
    const char *text = text_of(heap_text_exact);
    cr_assert_eq(strstr(text, start), text, "%.300s", text);
    cr_assert_not_null(strstr(strstr(text, "\n\nMAPPED_LIBRARIES:\n"), "libc.so"));
}

Test(heap_text, the_sampled_form_has_an_unscaled_line_for_each_sample)
{
    settings.tcmalloc_sample_interval_bytes = 512 * KIB;
    cr_assert(stack_counters_open() && byte_sampler_configure(512 * KIB));
    stack_id stack = stack_of_caller();
    for (int sample = 0; sample < 3; sample++)
        stack_counters_add(stack, byte_sampler_weight(300001, byte_sampler_rate_now()));
    const char *text = text_of(heap_text_sampled);
    cr_assert_eq(
        strstr(text, "heap profile:      3:   900003 [     3:   900003] @ heap_v2/524288\n"), text);
    cr_assert_eq(occurrences(text, "\n     1:   300001 [     1:   300001] @ 0x"), 3);
}

Test(heap_text, the_sampled_form_warns_when_sampling_is_off)
{
    const char *text = text_of(heap_text_sampled);
    cr_assert_eq(strstr(text, "%warn"), text);
    cr_assert_not_null(strstr(text, "\nheap profile:      0:        0 ["));
}
