#include "report/symbolize/advice.h"

#include "base/compiler.h"
#include "base/sort.h"
#include "report/util/error.h"
#include "report/util/file.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Nearly every stack passes through a few hidden functions of a stripped libc. A system library is
 * mentioned only when it has this many addresses without a name, and they are this share of its
 * own. */
enum { NOTABLE_UNNAMED_COUNT = 8, NOTABLE_UNNAMED_ONE_IN = 4 };

/* Any file is mentioned if so much of the profile lies in its nameless code itself. */
#define NOTABLE_UNNAMED_SHARE 0.25

enum { MOST_LINES_FOR_A_FAULT = 2 };

#define DEBUG_PACKAGE_KINDS "(-dbgsym, -dbg or -debuginfo)"

/* What follows the names of several files that have the same fault. */
static const char several_packaged[] =
    "are stripped, so some of their functions have no names; install their debug "
    "packages " DEBUG_PACKAGE_KINDS ", or pass --lib_prefix=FOLDER with their debug files";
static const char several_stripped[] =
    "are stripped, so some of their functions have no names; build them with -g and do not strip "
    "them, or pass --lib_prefix=FOLDER with their debug files";
static const char several_missing[] =
    "are missing or are not readable ELF files, so they lack lines or names; pass "
    "--lib_prefix=FOLDER with the profiled builds";
static const char several_other_builds[] =
    "do not match the profile, so they lack lines or names; pass --lib_prefix=FOLDER with the "
    "profiled builds";

struct advice {
    const char *sentence, *name;
    const char *fault; /* One of the texts above, or NULL if it always gets its own line */
    double share;      /* At least so much of the profile passes through its nameless code */
    size_t unnamed_count, order;
};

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
                                   const struct module_outcome *outcome, const char **fault)
{
    /* The program has another remedy. */
    if (!module->is_program)
        *fault = outcome->other_build ? several_other_builds : several_missing;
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
                                 const struct module_outcome *outcome, const char **fault)
{
    bool is_packaged = is_in_system_folder(module->path) || text_starts_with(module->path, "/usr/");
    *fault = is_packaged ? several_packaged : several_stripped;
    return checked_format("%s is stripped, so %zu of its %zu addresses have no name; %s, or pass "
                          "--lib_prefix=FOLDER with its debug file",
                          outcome->binary, outcome->unnamed_count, outcome->address_count,
                          is_packaged ? "install its debug package " DEBUG_PACKAGE_KINDS
                                      : "build it with -g and do not strip it");
}

/* In its object files, or in a package. */
static bool has_unreadable_split_dwarf(const struct module_outcome *outcome)
{
    char *package = checked_format("%s.dwp", outcome->binary);
    bool is_packaged = path_is_regular(package);
    free(package);
    return text_ends_with(outcome->missing_debug_part, ".o") ||
           (is_packaged && text_ends_with(outcome->missing_debug_part, ".dwo"));
}

/* Returns one sentence, which the caller frees, or NULL. */
static char *advice_for(const struct symbolizer_module *module,
                        const struct module_outcome *outcome, const char **fault)
{
    if (!outcome->binary)
        return advice_without_binary(module, outcome, fault);
    if (outcome->may_be_rebuilt && !is_system_library(module))
        return checked_format("%s is newer than the profile, which has no build ID; if it was "
                              "rebuilt, the names are wrong, so %s",
                              outcome->binary, remedy_for_other_build(module));
    if (outcome->damaged_file)
        return checked_format("the debug information in %s is damaged, so lines and inlined calls "
                              "are missing; rebuild or reinstall it",
                              outcome->damaged_file);
    if (outcome->has_supplement)
        return checked_format("libdw cannot read the .debug_sup file of %s, so inlined calls are "
                              "missing; run dwz without --dwarf-5",
                              outcome->binary);
    if (outcome->missing_debug_part && has_unreadable_split_dwarf(outcome))
        return checked_format(
            "this libdw cannot read the split debug information of %s, so inlined "
            "calls are missing; build it with plain -gsplit-dwarf, and keep its .dwo files",
            outcome->binary);
    if (outcome->missing_debug_part)
        return checked_format("%s needs %s for its inlined calls; put that file back, or beside it",
                              outcome->binary, outcome->missing_debug_part);
    if (outcome->is_stripped && lacks_notable_names(module, outcome))
        return advice_for_stripped(module, outcome, fault);
    if (outcome->other_build && module->is_program)
        return checked_format("%s does not match the profile's build ID %s; using %s instead",
                              outcome->other_build, module->build_id, outcome->binary);
    return NULL;
}

void advice_add(struct advice_list *list, const struct symbolizer_module *module,
                const struct module_outcome *outcome)
{
    struct advice advice = {.share = fmax(outcome->unnamed_share, outcome->largest_unnamed_share),
                            .unnamed_count = outcome->unnamed_count,
                            .order = list->items.count};
    char *sentence = advice_for(module, outcome, &advice.fault);
    if (sentence && !key_table_has(&list->sentences, sentence)) {
        advice.sentence = key_table_intern(&list->sentences, sentence);
        advice.name = key_table_intern(&list->names, path_base_name(module->path));
        ARRAY_PUSH(&list->items, advice);
    }
    free(sentence);
}

static int by_weight(const void *left, const void *right)
{
    const struct advice *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(b->unnamed_count, a->unnamed_count) ?: COMPARE(a->order, b->order);
}

void advice_print(struct advice_list *list)
{
    if (list->items.count)
        qsort(list->items.items, list->items.count, sizeof(struct advice), by_weight);
    ARRAY_EACH (advice, &list->items) {
        struct short_list alike = {0};
        bool is_first = true;
        ARRAY_EACH (other, &list->items) {
            if (advice->fault && other->fault == advice->fault) {
                short_list_add(&alike, other->name);
                is_first &= other >= advice;
            }
        }
        if (alike.count <= MOST_LINES_FOR_A_FAULT) {
            notice("%s", advice->sentence);
        } else if (is_first) {
            char *names = short_list_text(&alike);
            notice("%s %s", names, advice->fault);
            free(names);
        }
    }
}

void advice_free(struct advice_list *list)
{
    key_table_free(&list->sentences);
    key_table_free(&list->names);
    free(list->items.items);
}
