/* Readies a file's DWARF for libdw. Left to itself, libdw inflates every section, one after the
 * other, with zlib, and knows no zstd. Here only those that symbolization reads are inflated, side
 * by side, and the others are hidden from it. */
#pragma once

#include "report/symbolize/elf_file.h"
#include "report/symbolize/line_table.h"
#include "report/util/memory.h"

struct debug_sections {
    ARRAY(struct compressed_section) compressed;
    struct line_sections lines;
};

/* Afterwards dwarf_begin_elf is cheap, and may be called on the file once for each thread. Returns
 * false if a section is damaged. Either way, the sections need freeing after the last dwarf_end. */
bool debug_sections_load(struct debug_sections *sections, const struct elf_file *file,
                         const char *shown_name);
void debug_sections_free(struct debug_sections *sections);
