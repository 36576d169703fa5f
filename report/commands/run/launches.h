/* Finds the programs that were launched and never started with the library. */
#pragma once

#include "report/util/key_table.h"

struct spawn {
    const char *name, *pid;
};

/* All zeros is none. */
struct launches {
    struct key_table binaries;
    ARRAY(size_t) unseen; /* For each of those: its launches less its starts. */
    ARRAY(struct spawn) spawns;
    struct key_table started_pids, texts;
};

/* These take the events of base/tool_protocol.h, in their order. */
void launches_add(struct launches *launches, const char *binary);
void launches_add_spawn(struct launches *launches, const char *id, const char *name);
void launches_add_start(struct launches *launches, const char *id, const char *binary);

void launches_each_unseen(const struct launches *launches,
                          void (*visit)(const char *binary, void *context), void *context);
void launches_free(struct launches *launches);
