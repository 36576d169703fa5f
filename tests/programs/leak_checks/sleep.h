/* A sleep that leaves the caller's registers where they are: most blocking calls push some. */
#pragma once

#include "../leaks/case.h"

#include <sys/file.h>

/* Returns a descriptor on which flock waits for ever. */
HELPER int locked_descriptor(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && flock(ends[0], LOCK_EX) == 0);
    return ends[1];
}
