#include "report/commands/run/launches.h"

#include "report/commands/run/records.h"
#include "report/util/key_table.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

#define UNSEEN_LAUNCH \
    "it is static, or was given an environment without the library, or was killed as it started"
#define RAW_CHILD "a child of it was made by clone, beside threads or with shared descriptors"

/* A process that is accounted for once a program starts under its PID. */
struct spawn {
    const char *name, *pid, *reason;
};

struct launches {
    struct key_table binaries;
    ARRAY(size_t) unseen; /* For each of those: its launches less its starts. */
    ARRAY(struct spawn) spawns;
    struct key_table started_pids, texts;
};

static size_t *unseen_count(struct launches *launches, const char *binary)
{
    uint32_t index = key_table_add(&launches->binaries, binary, strlen(binary));
    if (index == launches->unseen.count)
        ARRAY_PUSH(&launches->unseen, 0);
    return &launches->unseen.items[index];
}

/* A program that was started without the library's knowledge has no launch. */
static void settle(struct launches *launches, const char *binary)
{
    size_t *count = unseen_count(launches, binary);
    *count -= *count > 0;
}

static void add_event(enum run_event event, const char *id, const char *binary, void *context)
{
    struct launches *launches = context;
    const char *pid = strchrnul(id, '-');
    if (event == RUN_EVENT_LAUNCH) {
        /* The loader starts under the name of the program that it is given. */
        *unseen_count(launches, binary) += !text_starts_with(path_base_name(binary), "ld-linux");
    } else if (event == RUN_EVENT_NO_LAUNCH) {
        settle(launches, binary);
    } else if (event == RUN_EVENT_SPAWNED || event == RUN_EVENT_CLONED) {
        ARRAY_PUSH(&launches->spawns,
                   (struct spawn){.name = key_table_intern(&launches->texts, binary),
                                  .pid = key_table_intern(&launches->texts, pid),
                                  .reason = event == RUN_EVENT_CLONED ? RAW_CHILD : UNSEEN_LAUNCH});
    } else if (run_event_is_start(event)) {
        key_table_intern(&launches->started_pids, pid);
        settle(launches, binary);
    }
}

void launches_each_unseen(const char *folder, unseen_visitor *visit, void *context)
{
    struct launches launches = {0};
    records_each_event(folder, add_event, &launches);
    for (size_t i = 0; i < launches.unseen.count; i++)
        for (size_t left = launches.unseen.items[i]; left > 0; left--)
            visit(launches.binaries.keys.items[i].bytes, UNSEEN_LAUNCH, context);
    ARRAY_EACH (spawn, &launches.spawns)
        if (!key_table_has(&launches.started_pids, spawn->pid))
            visit(spawn->name, spawn->reason, context);
    key_table_free(&launches.binaries);
    key_table_free(&launches.started_pids);
    key_table_free(&launches.texts);
    free(launches.unseen.items);
    free(launches.spawns.items);
}
