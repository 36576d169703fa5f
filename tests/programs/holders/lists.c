/* A list with two ends, beside pairs of fields that only look like them. Writes its holders to the
 * argument. */
#include <hprof.h>
#include <stdlib.h>

#pragma weak hprof_dump_holders

enum { NODES = 100 };

typedef struct node {
    struct node *next, *previous;
} node;

struct {
    node *jobTail, *jobHead;
    node *busy, *idle;
    char *first_name, *last_name;
} lists;

/* Returns the other end. */
static node *fill(node **head)
{
    node *tail = NULL;
    for (int i = 0; i < NODES; i++, head = &tail->next) {
        *head = calloc(1, sizeof **head);
        (*head)->previous = tail;
        tail = *head;
    }
    return tail;
}

int main(int argc, char **argv)
{
    lists.jobTail = fill(&lists.jobHead);
    fill(&lists.busy);
    fill(&lists.idle);
    lists.first_name = calloc(1, 1);
    lists.last_name = calloc(1, 1);
    return argc != 2 || hprof_dump_holders(argv[1]);
}
