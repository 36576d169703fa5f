#include "report/commands/run/python_run.h"

#include "profile/python_format.h"
#include "report/commands/run/own_files.h"
#include "report/load/paths.h"
#include "report/read/read.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_set(const char *variable)
{
    return *(getenv(variable) ?: "");
}

/* Looks at the options of each Python in the command, up to its script. */
static bool asks_for_development_mode(char *const *command)
{
    for (bool is_among_options = false; *command; command++) {
        const char *word = *command;
        if (!is_among_options || word[0] != '-') {
            is_among_options = text_starts_with(path_base_name(word), "python");
            continue;
        }
        const char *letter = word + strcspn(word, "XWcm");
        if (!*letter)
            continue;
        const char *value = letter[1] || !command[1] ? letter + 1 : *++command;
        if (*letter == 'X' && !strcmp(value, "dev"))
            return true;
        is_among_options = *letter == 'X' || *letter == 'W';
    }
    return is_set("PYTHONDEVMODE");
}

void run_choose_python_allocators(char *const *command)
{
    /* Plain malloc would turn off that mode's checks of memory. */
    if (!is_set("PYTHONMALLOC"))
        setenv("PYTHONMALLOC", asks_for_development_mode(command) ? "malloc_debug" : "malloc",
               true);
    if (!is_set("ARROW_DEFAULT_MEMORY_POOL"))
        setenv("ARROW_DEFAULT_MEMORY_POOL", "system", true);
}

bool run_is_mostly_python(const char *folder, const char *records)
{
    struct error ignored; /* The summary itself reports what cannot be read. */
    char *path = checked_format("%s/%s", folder, RUN_CPU_NAME);
    struct run_folder listing = {0};
    struct own_files own = own_files_find(&listing, path, records);
    bool has_python = false;
    int64_t python_lead = 0;
    ARRAY_EACH (file, &own.paths) {
        struct profile *profile = profile_read_file(*file, &ignored);
        if (!profile)
            continue;
        bool is_python = profile_fact(profile, PYTHON_INTERPRETER_FACT) != NULL;
        int64_t time = profile->types.count ? profile_total(profile, profile->types.count - 1) : 0;
        python_lead = value_add(python_lead, is_python ? time : -time);
        has_python |= is_python;
        profile_free(profile);
    }
    free(own.paths.items);
    run_folder_free(&listing);
    free(path);
    return has_python && python_lead >= 0;
}
