/* Knows where binaries and their debug files may lie, and which of them belong to a module. */
#pragma once

#include "report/symbolize/elf_file.h"
#include "report/symbolize/query.h"
#include "report/util/key_table.h"
#include "report/util/memory.h"

struct locator {
    const char *program;
    ARRAY(char *) roots; /* The user's folders, then "" for this machine's own files */
    /* The files that lie directly in those folders, listed when first needed */
    bool is_listed;
    struct key_table listed_ids;
    ARRAY(char *) listed_paths; /* by the number of their build ID */
};

void locator_init(struct locator *locator, const struct symbolizer_options *options);
void locator_free(struct locator *locator);

/* Returns the module's binary, or failing that its debug file, or NULL. `*other_build` becomes the
 * path of the first file that was passed over for its build ID, or NULL; the caller frees it. */
struct elf_file *locate_binary(struct locator *locator, const struct symbolizer_module *module,
                               char **other_build);

/* Returns another file that has the binary's DWARF, or else its symbol table, or NULL. */
struct elf_file *locate_debug_file(const struct locator *locator, const struct elf_file *binary);

/* Returns the file in which dwz put what `debug` shares with others, or NULL. `*link` becomes the
 * path that `debug` gives for it, or NULL if it needs none. */
struct elf_file *locate_shared_debug_file(const struct locator *locator,
                                          const struct elf_file *debug, const char **link);
