/* A heap profile in one of its text forms, as one string. Any thread, but no signal handler. */
#pragma once

#include "override/gperftools/text_forms.h"

typedef void heap_text_form(heap_text_sink *sink, void *context);

/* The string comes from the process's malloc and shows in no profile. NULL when out of memory. */
char *heap_text_collect(heap_text_form *form);
