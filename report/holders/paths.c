#include "report/holders/paths.h"

#include "report/model/profile.h"

#include <stdlib.h>

/* The walk is breadth first, so the paths that these cut off are the longest. A few roots, such as
 * an interpreter's modules, lead into webs that would use up any number; the others go on. */
enum { MAX_DEPTH = 32, MANY_PATHS = 200000, FEW_PATHS_OF_ROOT = 1000, MAX_PATHS = 1000000 };

struct path_key {
    const char *name;
    uint64_t parent;
};

void amount_add(struct amount *sum, struct amount amount)
{
    sum->bytes = value_add(sum->bytes, amount.bytes);
    sum->blocks = value_add(sum->blocks, amount.blocks);
}

void paths_init(struct paths *paths)
{
    *paths = (struct paths){0};
    key_table_add(&paths->keys, &(struct path_key){0}, sizeof(struct path_key));
    ARRAY_PUSH(&paths->all, (struct path){.name = ""});
}

void paths_free(struct paths *paths)
{
    free(paths->all.items);
    free(paths->shares.items);
    key_table_free(&paths->names);
    key_table_free(&paths->keys);
    key_table_free(&paths->share_keys);
}

static bool is_full(const struct paths *paths, path_id root)
{
    return paths->all.count >= MAX_PATHS ||
           (paths->all.count >= MANY_PATHS &&
            paths->all.items[root].descendants >= FEW_PATHS_OF_ROOT);
}

path_id paths_child(struct paths *paths, path_id parent, const char *name)
{
    uint32_t depth = paths->all.items[parent].depth;
    if (!*name || depth == MAX_DEPTH)
        return parent;
    struct path_key key = {key_table_intern(&paths->names, name), parent};
    path_id child = key_table_find(&paths->keys, &key, sizeof key);
    if (child != NO_INDEX)
        return child;
    path_id root = parent == PATH_TOP ? paths->all.count : paths->all.items[parent].root;
    if (parent != PATH_TOP && !paths->is_unlimited && is_full(paths, root))
        return parent;
    ARRAY_PUSH(&paths->all,
               (struct path){.name = key.name, .parent = parent, .root = root, .depth = depth + 1});
    paths->all.items[root].descendants += parent != PATH_TOP;
    return key_table_add(&paths->keys, &key, sizeof key);
}

bool paths_leads_to(const struct paths *paths, path_id start, path_id path)
{
    while (path > start)
        path = paths->all.items[path].parent;
    return path == start;
}

struct amount *paths_share(struct paths *paths, struct share_key key)
{
    uint32_t number = key_table_add(&paths->share_keys, &key, sizeof key);
    if (number == paths->shares.count)
        ARRAY_PUSH(&paths->shares, (struct share){.key = key});
    return &paths->shares.items[number].amount;
}

char *paths_text(const struct paths *paths, path_id path)
{
    const struct path *last = &paths->all.items[path];
    if (last->parent == PATH_TOP)
        return checked_strdup(last->name);
    char *start = paths_text(paths, last->parent);
    char *text = checked_format("%s > %s", start, last->name);
    free(start);
    return text;
}
