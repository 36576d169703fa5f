/* A file's function symbols, sorted by address. */
#pragma once

#include "report/symbolize/elf_file.h"
#include "report/symbolize/mini_debug_info.h"
#include "report/util/memory.h"

struct function_symbol {
    uint64_t start, end;
    const char *name; /* Lives as long as the table and its file */
    int place_in_file;
    const struct function_symbol *enclosing; /* An alias, or in assembly an outer symbol */
};

struct symbol_table {
    ARRAY(struct function_symbol) symbols;
    bool only_exports; /* The file is stripped */
    struct mini_debug_info mini;
};

void symbol_table_read(struct symbol_table *table, const struct elf_file *file);
/* Returns the symbol that covers the address, or NULL: never one that merely precedes it. */
const struct function_symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
/* From this symbol outwards, the first that reaches past the address. Takes NULL too. */
const struct function_symbol *symbol_covering(const struct function_symbol *symbol,
                                              uint64_t address);
void symbol_table_free(struct symbol_table *table);
