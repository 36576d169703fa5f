#include "report/symbolize/advice.h"

#include "base/compiler.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <string.h>

/* Nearly every stack passes through a few hidden functions of a stripped libc. A system library is
 * mentioned only when it has this many addresses without a name, and they are this share of its
 * own. */
enum { NOTABLE_UNNAMED_COUNT = 8, NOTABLE_UNNAMED_ONE_IN = 4 };

/* Any file is mentioned if so much of the profile lies in its nameless code itself. */
#define NOTABLE_UNNAMED_SHARE 0.25

static const char *const system_folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};

static bool is_in_system_folder(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
        if (text_starts_with(path, system_folders[i]))
            return true;
    }
    return false;
}

static bool is_system_library(const struct symbolizer_module *module)
{
    return !module->is_program && is_in_system_folder(module->path);
}

/* Such as [vdso], or code that was generated at run time. */
static bool never_was_a_file(const struct symbolizer_module *module)
{
    const char *path = module->path;
    return !*path || *path == '[' || text_starts_with(path, "linux-vdso.") ||
           text_starts_with(path, "//anon") || text_starts_with(path, "/memfd:");
}

static bool lacks_notable_names(const struct symbolizer_module *module,
                                const struct module_outcome *outcome)
{
    if (outcome->unnamed_share >= NOTABLE_UNNAMED_SHARE)
        return true;
    /* A packaged program is often only the shell around a library. */
    if (module->is_program && text_starts_with(module->path, "/usr/bin/"))
        return outcome->unnamed_share > NOTABLE_UNNAMED_SHARE / 2;
    if (!is_system_library(module))
        return outcome->unnamed_count > 0;
    /* Its nameless frames are wrappers and start-up, which tables pass over. */
    if (text_starts_with(path_base_name(module->path), "libstdc++."))
        return false;
    return outcome->unnamed_count >= NOTABLE_UNNAMED_COUNT &&
           outcome->unnamed_count * NOTABLE_UNNAMED_ONE_IN >= outcome->address_count;
}

static const char *remedy_for_other_build(const struct symbolizer_module *module)
{
    return module->is_program ? "pass the profiled build before the profile"
                              : "pass --lib_prefix=FOLDER with the profiled build";
}

static char *advice_without_binary(const struct symbolizer_module *module,
                                   const struct module_outcome *outcome)
{
    const char *effect = outcome->unnamed_count == outcome->address_count
                             ? "its functions have no names"
                             : "its names come from the profile, without lines or inlined calls";
    const char *remedy = remedy_for_other_build(module);
    if (outcome->other_build && module->build_id && *module->build_id)
        return checked_format("%s does not match the profile's build ID %s, so %s; %s",
                              outcome->other_build, module->build_id, effect, remedy);
    if (outcome->other_build)
        return checked_format("%s does not match the profile's symbols, so %s; %s",
                              outcome->other_build, effect, remedy);
    if (never_was_a_file(module) ||
        (is_system_library(module) && !lacks_notable_names(module, outcome)))
        return NULL;
    return checked_format("%s is missing or is not a readable ELF file, so %s; %s", module->path,
                          effect, remedy);
}

static char *advice_for_stripped(const struct symbolizer_module *module,
                                 const struct module_outcome *outcome)
{
    bool is_packaged = is_in_system_folder(module->path) || text_starts_with(module->path, "/usr/");
    return checked_format("%s is stripped, so %zu of its %zu addresses have no name; %s, or pass "
                          "--lib_prefix=FOLDER with its debug file",
                          outcome->binary, outcome->unnamed_count, outcome->address_count,
                          is_packaged ? "install its debug package (-dbgsym, -dbg or -debuginfo)"
                                      : "build it with -g and do not strip it");
}

char *advice_for(const struct symbolizer_module *module, const struct module_outcome *outcome)
{
    if (!outcome->binary)
        return advice_without_binary(module, outcome);
    if (outcome->may_be_rebuilt && !is_system_library(module))
        return checked_format("%s is newer than the profile, which has no build ID; if it was "
                              "rebuilt, the names are wrong, so %s",
                              outcome->binary, remedy_for_other_build(module));
    if (outcome->damaged_file)
        return checked_format("the debug information in %s is damaged, so lines and inlined calls "
                              "are missing; rebuild or reinstall it",
                              outcome->damaged_file);
    if (outcome->missing_debug_part)
        return checked_format("%s needs %s for its inlined calls; put that file back, or beside it",
                              outcome->binary, outcome->missing_debug_part);
    if (outcome->is_stripped && lacks_notable_names(module, outcome))
        return advice_for_stripped(module, outcome);
    if (outcome->other_build && module->is_program)
        return checked_format("%s does not match the profile's build ID %s; using %s instead",
                              outcome->other_build, module->build_id, outcome->binary);
    return NULL;
}
