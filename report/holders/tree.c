#include "report/holders/output.h"

#include "base/sort.h"
#include "report/util/quantity.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INDENT = 2, MAX_SHARERS_SHOWN = 3 };

struct sharer {
    path_id start, other;
    int64_t bytes;
};

struct tree {
    FILE *out;
    const struct paths *paths;
    struct amount *totals;        /* By path */
    path_id *children;            /* All paths but the top: by parent, and then the largest first */
    size_t *first_child;          /* By path, into `children` */
    ARRAY(struct sharer) sharers; /* The largest first */
    int64_t least_bytes;
};

static struct short_text bytes_text(int64_t bytes)
{
    return quantity_text(bytes, unit_find("bytes"), NULL);
}

static int compare_children(const void *left, const void *right, void *context)
{
    const struct tree *tree = context;
    path_id a = *(const path_id *)left, b = *(const path_id *)right;
    return COMPARE(tree->paths->all.items[a].parent, tree->paths->all.items[b].parent)
               ?: COMPARE(tree->totals[b].bytes, tree->totals[a].bytes) ?: COMPARE(a, b);
}

static void arrange_paths(struct tree *tree)
{
    const struct path *paths = tree->paths->all.items;
    size_t count = tree->paths->all.count;
    tree->totals = checked_calloc(count, sizeof *tree->totals);
    tree->children = checked_calloc(count, sizeof *tree->children);
    tree->first_child = checked_calloc(count + 1, sizeof *tree->first_child);
    for (path_id path = count - 1; path != PATH_TOP; path--) {
        struct amount *total = &tree->totals[path], *above = &tree->totals[paths[path].parent];
        amount_add(total, paths[path].own);
        amount_add(above, *total);
        tree->children[path - 1] = path;
        tree->first_child[paths[path].parent + 1]++;
    }
    for (size_t path = 0; path < count; path++)
        tree->first_child[path + 1] += tree->first_child[path];
    qsort_r(tree->children, count - 1, sizeof *tree->children, compare_children, tree);
}

static int compare_sharers(const void *left, const void *right)
{
    const struct sharer *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->other, b->other);
}

static void arrange_sharers(struct tree *tree)
{
    struct key_table keys = {0};
    ARRAY_RESERVE(&tree->sharers, 1);
    ARRAY_EACH (share, &tree->paths->shares) {
        const path_id key[] = {share->key.start, share->key.other};
        uint32_t number = key_table_add(&keys, key, sizeof key);
        if (number == tree->sharers.count)
            ARRAY_PUSH(&tree->sharers, (struct sharer){key[0], key[1], 0});
        struct sharer *sharer = &tree->sharers.items[number];
        sharer->bytes = value_add(sharer->bytes, share->amount.bytes);
    }
    key_table_free(&keys);
    qsort(tree->sharers.items, tree->sharers.count, sizeof(struct sharer), compare_sharers);
}

static void print_amount(const struct tree *tree, struct amount amount, uint32_t depth)
{
    fprintf(tree->out, "%10s %7s %10" PRId64 "  %*s", bytes_text(amount.bytes).text,
            percent_text(amount.bytes, tree->totals[PATH_TOP].bytes).text, amount.blocks,
            (int)depth * INDENT, "");
}

static void print_sharers(const struct tree *tree, path_id path, uint32_t depth)
{
    size_t shown = 0;
    ARRAY_EACH (sharer, &tree->sharers) {
        if (sharer->bytes < tree->least_bytes || shown == MAX_SHARERS_SHOWN)
            break;
        if (sharer->start != path)
            continue;
        char *other = paths_text(tree->paths, sharer->other);
        fprintf(tree->out, "%31s%*s(%s is also held by ", "", (int)depth * INDENT, "",
                bytes_text(sharer->bytes).text);
        text_print(tree->out, other);
        fputs(")\n", tree->out);
        free(other);
        shown++;
    }
}

static void print_children(const struct tree *tree, path_id parent, uint32_t depth)
{
    struct amount rest = {0};
    size_t rest_count = 0;
    for (size_t i = tree->first_child[parent]; i < tree->first_child[parent + 1]; i++) {
        path_id path = tree->children[i];
        struct amount total = tree->totals[path];
        if (total.bytes < tree->least_bytes || !total.blocks) {
            amount_add(&rest, total);
            rest_count += total.blocks != 0;
            continue;
        }
        print_amount(tree, total, depth);
        text_print(tree->out, tree->paths->all.items[path].name);
        fputc('\n', tree->out);
        print_sharers(tree, path, depth + 1);
        print_children(tree, path, depth + 1);
    }
    if (rest_count && (parent == PATH_TOP || rest.bytes >= tree->least_bytes)) {
        print_amount(tree, rest, depth);
        fprintf(tree->out, "(%zu smaller)\n", rest_count);
    }
}

void holders_print(FILE *out, const struct holders *holders, double least_fraction)
{
    struct tree tree = {.out = out, .paths = &holders->paths};
    arrange_paths(&tree);
    arrange_sharers(&tree);
    struct amount total = tree.totals[PATH_TOP];
    tree.least_bytes = value_scale(total.bytes, least_fraction);
    fputs("Holders of ", out);
    text_print(out, holders->command);
    fprintf(out, " (pid %" PRId64 ")\nTotal: %s in %" PRId64 " blocks\n\n%10s %7s %10s  %s\n",
            holders->process_id, bytes_text(total.bytes).text, total.blocks, "retained", "share",
            "blocks", "holder");
    print_children(&tree, PATH_TOP, 0);
    free(tree.totals);
    free(tree.children);
    free(tree.first_child);
    free(tree.sharers.items);
}
