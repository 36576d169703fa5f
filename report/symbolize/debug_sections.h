/* Readies a file's DWARF for libdw. Left to itself, libdw inflates every section, one after the
 * other, with zlib, may know no zstd, and follows links to other files without checking them. So it
 * is given an ELF image in memory instead, which has only the sections that symbolization reads,
 * inflated side by side. */
#pragma once

#include "report/symbolize/elf_file.h"
#include "report/symbolize/line_table.h"

struct debug_sections {
    Elf *elf; /* Of the image. dwarf_begin_elf is cheap on it, and may be called for each thread */
    struct line_sections lines;
    uint8_t *image;
    size_t image_bytes;
};

/* Returns false if a section is damaged. Either way, the sections need freeing after the last
 * dwarf_end. */
bool debug_sections_load(struct debug_sections *sections, const struct elf_file *file,
                         const char *shown_name);
/* The same, with the sections that say where variables are. */
bool debug_sections_load_with_locations(struct debug_sections *sections,
                                        const struct elf_file *file, const char *shown_name);
void debug_sections_free(struct debug_sections *sections);
