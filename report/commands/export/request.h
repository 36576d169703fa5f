/* The JSON body of Pyroscope's Push and of Parca's WriteRaw, for one profile. */
#pragma once

#include "report/cli/options.h"
#include "report/model/profile.h"

#include <stdio.h>

enum server { SERVER_PYROSCOPE, SERVER_PARCA };

/* Whether the file will not change, and no other file counts the same CPU time. */
bool request_takes(const struct profile *profile, const char *path);

/* Takes a named profile. The labels are KEY=VALUE, and replace the defaults. */
bool request_write(FILE *out, enum server server, const struct profile *profile,
                   const word_list *labels, struct error *error);
