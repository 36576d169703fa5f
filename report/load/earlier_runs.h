/* Finds the folders into which the library has moved earlier runs. */
#pragma once

#include "report/util/memory.h"

#include <stdbool.h>

/* Starts as all zero, and remembers the last folder that was asked about. */
struct earlier_runs {
    char *folder;
    ARRAY(char *) paths; /* of each run's folder */
};

/* For the folder that holds this file or prefix. */
void earlier_runs_find(struct earlier_runs *runs, const char *path);
/* Whether one of them has a file of this one's name. */
bool earlier_runs_have(struct earlier_runs *runs, const char *path);
void earlier_runs_free(struct earlier_runs *runs);
