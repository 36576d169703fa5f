#include "heapdump/labelled_stacks.h"

#include "heapdump/pair_table.h"

static struct pair_table pairs = PAIR_TABLE_EMPTY;
static atomic_bool has_lost_labels;

stack_key labelled_stacks_key(struct labelled_stack pair)
{
    if (LIKELY(!pair.labels))
        return pair.stack;
    uint32_t number =
        pair_table_intern(&pairs, (struct pair){pair.stack, pair.labels}, LABELLED_STACKS_LIMIT);
    if (number)
        return STACK_ID_LIMIT + number;
    has_lost_labels = true;
    return pair.stack;
}

struct labelled_stack labelled_stacks_read(stack_key key)
{
    if (key < STACK_ID_LIMIT)
        return (struct labelled_stack){.stack = key};
    struct pair pair = pair_table_read(&pairs, key - STACK_ID_LIMIT);
    return (struct labelled_stack){pair.first, pair.second};
}

bool labelled_stacks_have_lost_labels(void)
{
    return has_lost_labels;
}
