/* Finds and reads a module's symbol table: in its file if that is still the one that was loaded,
 * or else the exported symbols in memory. It copies and does not map, so a file that is cut short
 * or a library that is unloaded meanwhile raises no signal. Safe in signal handlers. */
#pragma once

#include "base/os/descriptor.h"
#include "profile/module.h"

struct module_file {
    int descriptor; /* negative where offsets are addresses of a module that cannot go away */
    struct file_identity identity;
    uint64_t symbols_offset, symbols_bytes;
    uint64_t strings_offset;
};

/* Returns 0, or an errno: ESTALE if another file has taken its place. */
int module_file_open(struct module_file *file, const struct module *module);
void module_file_close(const struct module_file *file);

/* Returns how many bytes there were. */
size_t module_file_read(const struct module_file *file, uint64_t offset, void *data, size_t bytes);
