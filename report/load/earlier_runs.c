#include "report/load/earlier_runs.h"

#include "base/tool_protocol.h"
#include "report/util/file.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static void add_runs(struct earlier_runs *runs, const char *shelf_name)
{
    char *shelf = checked_format("%s%s", runs->folder, shelf_name);
    struct dirent **entries = NULL;
    int count = scandir(shelf, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            ARRAY_PUSH(&runs->paths, checked_format("%s/%s", shelf, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    free(shelf);
}

static int is_shelf(const struct dirent *entry)
{
    return text_starts_with(entry->d_name, EARLIER_FOLDER);
}

void earlier_runs_find(struct earlier_runs *runs, const char *path)
{
    char *folder = checked_format("%.*s", (int)(path_base_name(path) - path), path);
    if (runs->folder && !strcmp(runs->folder, folder)) {
        free(folder);
        return;
    }
    earlier_runs_free(runs);
    runs->folder = folder;
    struct dirent **shelves = NULL;
    int count = scandir(*folder ? folder : ".", &shelves, is_shelf, alphasort);
    for (int i = 0; i < count; i++) {
        add_runs(runs, shelves[i]->d_name);
        free(shelves[i]);
    }
    free(shelves);
}

bool earlier_runs_have(struct earlier_runs *runs, const char *path)
{
    earlier_runs_find(runs, path);
    bool is_there = false;
    for (size_t i = 0; i < runs->paths.count && !is_there; i++) {
        char *place = path_within(runs->paths.items[i], path_base_name(path));
        is_there = path_is_regular(place);
        free(place);
    }
    return is_there;
}

void earlier_runs_free(struct earlier_runs *runs)
{
    ARRAY_EACH (path, &runs->paths)
        free(*path);
    free(runs->paths.items);
    free(runs->folder);
    memset(runs, 0, sizeof *runs);
}
