/* Names for the steps of a path that no field names. The caller frees the results. */
#pragma once

#include "report/holders/modules.h"

/* Blocks whose sizes round up to the same number get one label. */
uint64_t label_rounded_size(uint64_t bytes);
char *label_of_size(uint64_t rounded_bytes);

/* The first function of the stack that is not just a way of allocating. */
char *label_of_site(struct modules *modules, const uint64_t *addresses, size_t count);
char *label_of_python_site(const char *function, const char *file, uint64_t line);
char *label_of_frame(struct modules *modules, uint64_t pc);

/* From a type_info's name: the class's whole name, and one for a reader. */
char *label_demangled_class(const char *mangled);
char *label_of_class(const char *name);
/* Cuts the name of a block of make_shared down to its object's, and returns where that starts in
 * the block. Returns 0 for any other class. */
uint64_t label_unwrap_class(char *name);
/* Whether it is a helper of the standard library's, which a typed path has no need to show. */
bool label_class_is_internal(const char *name);
