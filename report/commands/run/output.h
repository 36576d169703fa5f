/* The folder that `hprof run` writes its profiles to. */
#pragma once

#include "report/util/error.h"

/* Makes the folder that was asked for, or a new one for NULL or if another run is using it. The
 * caller frees the name. NULL after an error. */
char *output_make_folder(const char *wanted, const char *command, struct error *error);
