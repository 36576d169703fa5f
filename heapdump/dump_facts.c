#include "heapdump/dump_facts.h"

#include "heapdump/stack_counters.h"
#include "heapdump/timeline.h"
#include "sampler/python/small_objects.h"

#include <stdio.h>

enum { MAX_NUMBER_BYTES = sizeof "18446744073709551615" };

void dump_facts_add_common(struct stack_profile *profile, unsigned number)
{
    if (python_small_objects_are_missed())
        stack_profile_comment(profile, "warning", PYTHON_SMALL_OBJECTS_ADVICE ".");
    stack_profile_comment_number(profile, "dump", number);
    char text[TIMELINE_TEXT_BYTES];
    timeline_format(timeline_now_ns(), stack_counters_read_totals().live / WEIGHT_ONE, text);
    stack_profile_comment(profile, "timeline", text);
}

void dump_facts_add_numbers(struct stack_profile *profile, const char *key, const size_t *numbers,
                            size_t count)
{
    char text[DUMP_FACTS_MAX_NUMBERS * MAX_NUMBER_BYTES + 1], *end = text;
    for (size_t i = 0; i < count; i++)
        end += snprintf(end, text + sizeof text - end, "%zu ", numbers[i]);
    end[-1] = '\0';
    stack_profile_comment(profile, key, text);
}
