#include "heapdump/leaks/tool.h"

#include "base/compiler.h"
#include "base/frame_protocol.h"
#include "base/os/run_tool.h"
#include "base/settings.h"
#include "profile/module.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TOOL_TIMEOUT_SECONDS = 60 };

/* From the library's folder: in a build tree, under a prefix, under a multiarch prefix, and the
 * link beside the copies with gperftools' sonames. */
static const char *const places_near_library[] = {"hprof", "../bin/hprof", "../../bin/hprof",
                                                  "pprof"};

/* All that the tool gets of the environment, so that nothing preloads or profiles it. */
static const char *const passed_variables[] = {"PPROF_BINARY_PATH=", "LD_LIBRARY_PATH="};

struct exchange {
    const char *option;
    const struct own_array *questions;
    struct own_array *answers;
};

static const char *find_entry(const char *start)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (!strncmp(*entry, start, strlen(start)))
            return *entry;
    }
    return NULL;
}

static bool ask(const char *path, const struct exchange *exchange)
{
    const char *environment[COUNT_OF(passed_variables) + 1] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(passed_variables); i++)
        count += (environment[count] = find_entry(passed_variables[i])) != NULL;
    const char *arguments[] = {path, exchange->option, NULL};
    return run_tool(arguments, environment, TOOL_TIMEOUT_SECONDS, exchange->questions,
                    exchange->answers) &&
           exchange->answers->bytes >= sizeof FRAME_PROTOCOL_GREETING &&
           !strcmp(exchange->answers->data, FRAME_PROTOCOL_GREETING);
}

/* A relative folder would be wherever the program has gone since. */
static bool ask_in(const char *folder, size_t folder_length, const char *name,
                   const struct exchange *exchange)
{
    char path[PATH_MAX];
    return folder[0] == '/' &&
           snprintf(path, sizeof path, "%.*s/%s", (int)folder_length, folder, name) < PATH_MAX &&
           ask(path, exchange);
}

static bool ask_near_library(const struct exchange *exchange)
{
    module_id self = module_find((uintptr_t)leak_tool_ask);
    const char *library = self == MODULE_NONE ? "" : module_get(self)->path;
    const char *slash = strrchr(library, '/');
    for (size_t i = 0; slash && i < COUNT_OF(places_near_library); i++) {
        if (ask_in(library, slash - library, places_near_library[i], exchange))
            return true;
    }
    return false;
}

static bool ask_on_path(const struct exchange *exchange)
{
    for (const char *folder = getenv("PATH"); folder && *folder;) {
        size_t length = strcspn(folder, ":");
        if (ask_in(folder, length, "hprof", exchange))
            return true;
        folder += length + (folder[length] == ':');
    }
    return false;
}

bool leak_tool_ask(const char *option, const struct own_array *questions, struct own_array *answers)
{
    const struct exchange *exchange = &(struct exchange){option, questions, answers};
    return (settings.leak_tool_path && ask(settings.leak_tool_path, exchange)) ||
           ask_near_library(exchange) || ask_on_path(exchange);
}
