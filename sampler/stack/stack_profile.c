#include "sampler/stack/stack_profile.h"

#include "base/own_memory.h"
#include "sampler/python/functions.h"
#include "sampler/python/interpreter.h"
#include "sampler/stack/stack_names.h"

#include <errno.h>

struct stack_profile {
    struct profile_writer *writer;
    struct stack_names *names;
    stack_id stack; /* of the last sample: a heap dump has several for each */
    bool stack_is_generated, has_overflow;
    int64_t count, generated_count; /* sums of the first value: all, and under generated code */
};

/* Less may be a regular expression's code, a closure's trampoline or a wrong guess. */
enum { JIT_ADVISED_PERCENT = 5 };

struct stack_profile *stack_profile_begin(int fd, const struct profile_header *header)
{
    struct stack_profile *profile = own_memory_map(sizeof *profile);
    struct stack_names *names = stack_names_create();
    struct profile_writer *writer = profile && names ? profile_writer_open(fd, header) : NULL;
    if (!writer) {
        stack_names_destroy(names);
        own_memory_unmap(profile);
        return NULL;
    }
    *profile = (struct stack_profile){.writer = writer, .names = names, .stack = STACK_ID_LIMIT};
    return profile;
}

static bool has_generated_code(const struct stack_names *names, const location_id *stack,
                               size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        if (stack[i] &&
            location_is_generated(locations_get(stack_names_locations(names), stack[i])))
            return true;
    }
    return false;
}

static void change_stack(struct stack_profile *profile, stack_id stack)
{
    location_id locations[STACK_MAX_FRAMES];
    size_t depth = stack_names_locate(profile->names, stack, locations);
    profile_writer_stack(profile->writer, locations, depth);
    profile->stack = stack;
    profile->stack_is_generated = has_generated_code(profile->names, locations, depth);
    profile->has_overflow |= stack == STACK_OVERFLOW_ID;
}

void stack_profile_add(struct stack_profile *profile, stack_id stack, const int64_t *values,
                       const struct profile_label *labels, size_t label_count)
{
    if (!profile)
        return;
    if (stack != profile->stack)
        change_stack(profile, stack);
    profile_writer_sample(profile->writer, values, labels, label_count);
    profile->count += values[0];
    profile->generated_count += profile->stack_is_generated ? values[0] : 0;
}

void stack_profile_comment(struct stack_profile *profile, const char *key, const char *value)
{
    if (profile)
        profile_writer_comment(profile->writer, key, value);
}

void stack_profile_comment_number(struct stack_profile *profile, const char *key, int64_t value)
{
    if (profile)
        profile_writer_comment_number(profile->writer, key, value);
}

static void warn_of_lost_detail(struct stack_profile *profile)
{
    if (stack_table_has_folded_recursion())
        stack_profile_comment(profile, "warning",
                              "There were so many stacks that later ones leave out repeats of a "
                              "recursive call. Flat and cumulative values are right, but callers "
                              "inside a recursion may not be.");
    if (stack_table_has_shortened_stacks())
        stack_profile_comment(profile, "warning",
                              "The stack table filled up. Totals and flat values are right, but "
                              "later stacks keep only their innermost frames, under [truncated].");
    if (profile->has_overflow)
        stack_profile_comment(profile, "warning",
                              "There was no room for more stacks. Totals are right, but samples "
                              "with new stacks were counted as [overflow].");
    if (module_table_is_full())
        stack_profile_comment(
            profile, "warning",
            "The table of modules filled up: each load of a library at a new "
            "address counts. The frames of later ones have no names, and show as [jit].");
    if (python_functions_have_lost_names())
        stack_profile_comment(profile, "warning",
                              "There were so many Python functions or lines that later ones count "
                              "as [other Python functions].");
}

int stack_profile_finish(struct stack_profile *profile)
{
    if (!profile)
        return ENOMEM;
    warn_of_lost_detail(profile);
    python_describe_interpreters(profile->writer);
    stack_names_resolve(profile->names);
    const char *advice = stack_names_jit_advice(profile->names);
    if (advice && profile->generated_count > profile->count / 100 * JIT_ADVISED_PERCENT)
        stack_profile_comment(profile, "warning", advice);
    int error = profile_writer_close(profile->writer, stack_names_locations(profile->names));
    stack_names_destroy(profile->names);
    own_memory_unmap(profile);
    return error;
}
