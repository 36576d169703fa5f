/* Knows the functions that allocate on their callers' behalf: the usual ones by name, and a
 * program's own by what the profile shows them to do. */
#pragma once

#include "report/model/profile.h"
#include "report/util/pattern.h"

struct wrappers {
    struct pattern usual_names;
    struct key_table own_names;
};

void wrappers_init(struct wrappers *wrappers);
void wrappers_free(struct wrappers *wrappers);

/* Adds to `own_names`. Both sides of a comparison share one set, so that their rows match. */
void wrappers_learn(struct wrappers *wrappers, const struct profile *profile);

bool wrappers_have_function(const struct wrappers *wrappers, const struct function *function);

/* Whether all of the module's code allocates for its callers. */
bool module_is_wrapper(const char *path);
