/* Finds out whether Python keeps its small objects from malloc, by where one of them lies. That
 * holds however the allocator was chosen. Safe in signal handlers; needs a side stack's room. */
#pragma once

#include "sampler/python/code.h"

#define PYTHON_SMALL_OBJECTS_ADVICE                                                    \
    "Python's objects of up to 512 bytes bypass malloc, so they are not counted; set " \
    "PYTHONMALLOC=malloc, and run Python without -E and -I"

/* Before main. A free-threaded Python refuses to start under the PYTHONMALLOC=malloc that `hprof
 * run` gives to every process, so there this takes it away again. */
void python_small_objects_prepare(void);

/* Prints the advice once, if it applies and the settings ask about the heap. */
void python_small_objects_check(const struct python_code *code);

/* Both are false until it is known. */
bool python_small_objects_are_missed(void);
bool python_small_objects_are_counted(void);
