/* Reads the file that a module was loaded from, if it still is that file. It reads and does not
 * map, so a file that is cut short meanwhile raises no SIGBUS. Safe in signal handlers. */
#pragma once

#include "profile/module.h"

#include <elf.h>

struct module_file {
    int descriptor;
    const struct module *in_memory; /* the vDSO, which has no file */
    Elf64_Ehdr header;
};

/* Of the file at the module's path now; all zero if there is none. */
struct file_version module_file_version(const struct module *module);

/* Returns 0, or an errno: ESTALE if another file has taken its place. */
int module_file_open(struct module_file *file, const struct module *module);
void module_file_close(struct module_file *file);

/* Returns how many bytes there were. */
size_t module_file_read(const struct module_file *file, uint64_t offset, void *data, size_t bytes);
