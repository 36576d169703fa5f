/* `parsed` holds 40 MB for a while. Then it is freed, and `result` keeps 2 MB until a handler frees
 * that at exit. */
#include <stdlib.h>

struct node {
    struct node *next;
    char text[992];
};

struct node *parsed, *result;

static void fill(struct node *volatile *list, int count)
{
    while (count-- > 0) {
        struct node *node = calloc(1, sizeof *node);
        node->next = *list;
        *list = node;
    }
}

static void drain(struct node *volatile *list)
{
    for (struct node *node; (node = *list); free(node))
        *list = node->next;
}

static void clean_up(void)
{
    drain(&result);
}

int main(int argc, char **argv)
{
    atexit(clean_up);
    fill(&parsed, 40000);
    drain(&parsed);
    fill(&result, 2000);
    if (argc > 1)
        exit(0);
    return 0;
}
