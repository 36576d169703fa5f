/* Decides whether what a module lacks is worth the user's attention, and words it. */
#pragma once

#include "report/symbolize/query.h"
#include "report/util/key_table.h"

/* What came of resolving one module. Strings are NULL where they do not apply. */
struct module_outcome {
    const char *binary;             /* The file that was used */
    const char *other_build;        /* A file that was passed over because it does not match */
    const char *damaged_file;       /* Its DWARF cannot be read */
    const char *missing_debug_part; /* A .dwo or dwz file */
    bool has_supplement;
    bool is_stripped;
    double unnamed_share;         /* Of the profile, at innermost frames without a name */
    double largest_unnamed_share; /* Of the profile, in the stacks through one such address */
    size_t address_count, unnamed_count;
    bool may_be_rebuilt; /* It is newer than the profile, which cannot vouch for it */
};

/* All zeros is an empty one. */
struct advice_list {
    struct key_table sentences, names;
    ARRAY(struct advice) items;
};

void advice_add(struct advice_list *list, const struct symbolizer_module *module,
                const struct module_outcome *outcome);
/* A line for each module, or one for several that have the same fault. */
void advice_print(struct advice_list *list);
void advice_free(struct advice_list *list);
