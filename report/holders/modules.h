/* The examined process's program and libraries. Each is read when it is first asked about. */
#pragma once

#include "report/holders/type_index.h"
#include "report/symbolize/debug_sections.h"
#include "report/symbolize/locate.h"
#include "report/symbolize/symbol_table.h"

struct data_symbol {
    uint64_t start, end; /* In the process; see ADDRESS_IS_THREAD_LOCAL too */
    const char *name;
};

struct process_module {
    struct symbolizer_module identity;
    uint64_t bias, start, end;

    bool has_read_symbols, has_read_dwarf;
    struct elf_file *binary, *debug_file, *shared_file;
    struct symbol_table functions;
    ARRAY(struct data_symbol) data;
    struct debug_sections sections, shared_sections;
    Dwarf *dwarf, *shared_dwarf;
};

struct modules {
    struct locator locator;
    struct type_index types;
    ARRAY(struct process_module *) all;
    ARRAY(uint64_t) thread_pointers;
    struct key_table strings;
};

void modules_init(struct modules *modules, const struct symbolizer_options *options);
void modules_add(struct modules *modules, struct process_module module);
void modules_free(struct modules *modules);

/* These return NULL if there is none. */
struct process_module *modules_find(const struct modules *modules, uint64_t address);
struct process_module *modules_program(const struct modules *modules);
const char *modules_function_at(struct modules *modules, uint64_t address);
/* Adds the module's types to the index too. Takes NULL. */
Dwarf *modules_dwarf(struct modules *modules, struct process_module *module);

struct variable {
    const char *symbol;
    uint64_t start, end;
    bool has_type;
    Dwarf_Die type;
};

/* Finds a global or static variable, or a thread-local one of the program's. */
bool modules_variable_at(struct modules *modules, uint64_t address, struct variable *variable);
