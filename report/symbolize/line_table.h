/* Reads one unit's DWARF line table, versions 2 to 5, little-endian, from untrusted bytes.
 * libdw stores and sorts every row even to give a file's name, which costs more than all the rest
 * of symbolization; this keeps only the rows that were asked for. One thread for each table. */
#pragma once

#include "report/symbolize/address_set.h"
#include "report/util/memory.h"

struct byte_range {
    const uint8_t *bytes;
    size_t size;
};

struct line_sections {
    struct byte_range line, line_str, str;
};

struct source_position {
    uint64_t file; /* An index for line_table_path */
    unsigned line; /* 0 if unknown */
    bool known;
};

struct line_table {
    unsigned version;
    unsigned instruction_bytes;
    int line_base;
    unsigned line_range, opcode_base;
    const uint8_t *operand_counts; /* Of the opcodes from 1 to opcode_base - 1 */
    struct byte_range program;
    const char *unit_folder;
    ARRAY(struct line_table_entry) folders, files;
};

/* `unit_folder` is the unit's DW_AT_comp_dir, or NULL. A damaged table gives false and knows no
 * positions or paths. Either way, it needs closing. */
bool line_table_open(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset, const char *unit_folder);

/* Sets the position of each address that the table covers, and leaves the others alone. */
void line_table_find(const struct line_table *table, struct address_set set,
                     struct source_position *positions);

/* The file's whole path, kept in the arena; empty for an index that the table lacks. */
const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena);

void line_table_close(struct line_table *table);
