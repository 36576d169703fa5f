#include "report/commands/run/launches.h"

#include <stdlib.h>
#include <string.h>

static size_t *unseen_count(struct launches *launches, const char *binary)
{
    uint32_t index = key_table_add(&launches->binaries, binary, strlen(binary));
    if (index == launches->unseen.count)
        ARRAY_PUSH(&launches->unseen, 0);
    return &launches->unseen.items[index];
}

void launches_add(struct launches *launches, const char *binary)
{
    ++*unseen_count(launches, binary);
}

void launches_add_spawn(struct launches *launches, const char *id, const char *name)
{
    ARRAY_PUSH(&launches->spawns,
               (struct spawn){.name = key_table_intern(&launches->texts, name),
                              .pid = key_table_intern(&launches->texts, strchrnul(id, '-'))});
}

void launches_add_start(struct launches *launches, const char *id, const char *binary)
{
    key_table_intern(&launches->started_pids, strchrnul(id, '-'));
    /* A program that was started without the library's knowledge has no launch. */
    size_t *count = unseen_count(launches, binary);
    *count -= *count > 0;
}

void launches_each_unseen(const struct launches *launches,
                          void (*visit)(const char *binary, void *context), void *context)
{
    for (size_t i = 0; i < launches->unseen.count; i++)
        for (size_t left = launches->unseen.items[i]; left > 0; left--)
            visit(launches->binaries.keys.items[i].bytes, context);
    ARRAY_EACH (spawn, &launches->spawns)
        if (key_table_find(&launches->started_pids, spawn->pid, strlen(spawn->pid)) == NO_INDEX)
            visit(spawn->name, context);
}

void launches_free(struct launches *launches)
{
    key_table_free(&launches->binaries);
    key_table_free(&launches->started_pids);
    key_table_free(&launches->texts);
    free(launches->unseen.items);
    free(launches->spawns.items);
}
