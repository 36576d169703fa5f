/* Decides whether what a module lacks is worth the user's attention, and words it. */
#pragma once

#include "report/symbolize/query.h"

/* What came of resolving one module. Strings are NULL where they do not apply. */
struct module_outcome {
    const char *binary;             /* The file that was used */
    const char *other_build;        /* A file that was passed over because it does not match */
    const char *damaged_file;       /* Its DWARF cannot be read */
    const char *missing_debug_part; /* A .dwo or dwz file */
    bool is_stripped;
    double unnamed_share; /* Of the profile, at innermost frames without a name */
    size_t address_count, unnamed_count;
    bool may_be_rebuilt; /* It is newer than the profile, which cannot vouch for it */
};

/* Returns one sentence, which the caller frees, or NULL. */
char *advice_for(const struct symbolizer_module *module, const struct module_outcome *outcome);
