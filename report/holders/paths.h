/* The tree of paths from roots to blocks, with what each of them holds. */
#pragma once

#include "report/util/key_table.h"

typedef uint32_t path_id;
/* The parent of the roots. */
enum { PATH_TOP };

struct amount {
    int64_t bytes, blocks;
};

void amount_add(struct amount *sum, struct amount amount);

struct path {
    const char *name;
    path_id parent, root;
    uint32_t depth;
    uint32_t descendants; /* counted only for a root */
    struct amount own;    /* of the blocks at this very path, shared ones included */
};

/* Blocks at `path` that `other` holds too, by a pointer into the blocks at `start`. */
struct share {
    struct share_key {
        path_id path, start, other;
    } key;
    struct amount amount;
};

struct paths {
    ARRAY(struct path) all; /* Parents come before their children */
    ARRAY(struct share) shares;
    struct key_table names, keys, share_keys;
    bool is_unlimited; /* in number, as when they come from a saved profile */
};

void paths_init(struct paths *paths);
void paths_free(struct paths *paths);

/* Returns the parent itself for an empty name, and once the tree is too deep or too large. */
path_id paths_child(struct paths *paths, path_id parent, const char *name);
bool paths_leads_to(const struct paths *paths, path_id start, path_id path);
struct amount *paths_share(struct paths *paths, struct share_key key);

/* As "server > bus.listeners". The caller frees it. */
char *paths_text(const struct paths *paths, path_id path);
