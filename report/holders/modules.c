#include "report/holders/modules.h"

#include "base/numbers.h"
#include "base/sort.h"
#include "report/util/error.h"
#include "report/util/text.h"

#include <stdlib.h>

enum { AARCH64_THREAD_HEADER_BYTES = 16 };

void modules_init(struct modules *modules, const struct symbolizer_options *options)
{
    *modules = (struct modules){0};
    locator_init(&modules->locator, options);
}

void modules_add(struct modules *modules, struct process_module module)
{
    module.identity.path = key_table_intern(&modules->strings, module.identity.path);
    module.identity.build_id = key_table_intern(&modules->strings, module.identity.build_id);
    struct process_module *copy = checked_calloc(1, sizeof *copy);
    *copy = module;
    ARRAY_PUSH(&modules->all, copy);
}

static void free_module(struct process_module *module)
{
    dwarf_end(module->dwarf);
    dwarf_end(module->shared_dwarf);
    debug_sections_free(&module->sections);
    debug_sections_free(&module->shared_sections);
    symbol_table_free(&module->functions);
    free(module->data.items);
    elf_file_close(module->shared_file);
    elf_file_close(module->debug_file);
    elf_file_close(module->binary);
    free(module);
}

void modules_free(struct modules *modules)
{
    ARRAY_EACH (module, &modules->all)
        free_module(*module);
    free(modules->all.items);
    free(modules->thread_pointers.items);
    type_index_free(&modules->types);
    key_table_free(&modules->strings);
    locator_free(&modules->locator);
}

struct process_module *modules_find(const struct modules *modules, uint64_t address)
{
    ARRAY_EACH (module, &modules->all)
        if (address >= (*module)->start && address < (*module)->end)
            return *module;
    return NULL;
}

struct process_module *modules_program(const struct modules *modules)
{
    ARRAY_EACH (module, &modules->all)
        if ((*module)->identity.is_program)
            return *module;
    return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct data_symbol *)left)->start,
                   ((const struct data_symbol *)right)->start);
}

static void read_data_symbols(struct process_module *module, Elf *elf)
{
    Elf_Scn *section = elf_section_of_type(elf, SHT_SYMTAB) ?: elf_section_of_type(elf, SHT_DYNSYM);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!data || !gelf_getshdr(section, &header))
        return;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        uint64_t start =
            symbol.st_value + (type == STT_TLS ? ADDRESS_IS_THREAD_LOCAL : module->bias);
        if ((type == STT_OBJECT || type == STT_TLS) && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_size && name && *name)
            ARRAY_PUSH(&module->data, (struct data_symbol){start, start + symbol.st_size, name});
    }
    if (module->data.items)
        qsort(module->data.items, module->data.count, sizeof *module->data.items, compare_symbols);
}

static void read_symbols(struct modules *modules, struct process_module *module)
{
    if (module->has_read_symbols)
        return;
    module->has_read_symbols = true;
    char *other_build = NULL;
    module->binary = locate_binary(&modules->locator, &module->identity, &other_build);
    if (!module->binary && module->identity.path[0] == '/')
        notice("%s %s, so its variables have no names; PPROF_BINARY_PATH says where else to look",
               module->identity.path, other_build ? "has been replaced" : "cannot be read");
    free(other_build);
    if (!module->binary)
        return;
    if (!elf_file_has_dwarf(module->binary))
        module->debug_file = locate_debug_file(&modules->locator, module->binary);
    const struct elf_file *debug = module->debug_file;
    const struct elf_file *file =
        debug && elf_section_of_type(debug->elf, SHT_SYMTAB) ? debug : module->binary;
    symbol_table_read(&module->functions, file);
    read_data_symbols(module, file->elf);
}

static Dwarf *open_dwarf(struct debug_sections *sections, const struct elf_file *file)
{
    if (debug_sections_load_with_locations(sections, file, path_base_name(file->path)))
        return dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
    notice("the debug information in %s is damaged, so its fields have no names", file->path);
    return NULL;
}

Dwarf *modules_dwarf(struct modules *modules, struct process_module *module)
{
    if (!module || module->has_read_dwarf)
        return module ? module->dwarf : NULL;
    module->has_read_dwarf = true;
    read_symbols(modules, module);
    const struct elf_file *file = module->debug_file ?: module->binary;
    if (!file || !elf_file_has_dwarf(file) ||
        !(module->dwarf = open_dwarf(&module->sections, file)))
        return NULL;
    const char *link;
    module->shared_file = locate_shared_debug_file(&modules->locator, file, &link);
    if (module->shared_file &&
        (module->shared_dwarf = open_dwarf(&module->shared_sections, module->shared_file))) {
        dwarf_setalt(module->dwarf, module->shared_dwarf);
        type_index_add(&modules->types, module->shared_dwarf, module->bias, false);
    }
    type_index_add(&modules->types, module->dwarf, module->bias, module->identity.is_program);
    return module->dwarf;
}

const char *modules_function_at(struct modules *modules, uint64_t address)
{
    struct process_module *module = modules_find(modules, address);
    if (!module)
        return NULL;
    read_symbols(modules, module);
    const struct function_symbol *symbol =
        symbol_table_find(&module->functions, address - module->bias);
    return symbol ? symbol->name : NULL;
}

/* The ELF ABIs place the program's thread-local data right beside the thread pointer. Returns the
 * address's offset in it, with ADDRESS_IS_THREAD_LOCAL, or 0. */
static uint64_t thread_local_offset(const struct modules *modules, Elf *elf, uint64_t address)
{
    GElf_Ehdr file;
    GElf_Phdr segment = {0};
    for (int i = 0; segment.p_type != PT_TLS; i++) {
        if (!gelf_getehdr(elf, &file) || !gelf_getphdr(elf, i, &segment))
            return 0;
    }
    uint64_t alignment = segment.p_align ?: 1;
    uint64_t distance = file.e_machine == EM_AARCH64
                            ? align_up(AARCH64_THREAD_HEADER_BYTES, alignment)
                            : -align_up(segment.p_memsz, alignment);
    ARRAY_EACH (pointer, &modules->thread_pointers)
        if (address - (*pointer + distance) < segment.p_memsz)
            return (address - (*pointer + distance)) | ADDRESS_IS_THREAD_LOCAL;
    return 0;
}

static int compare_with_symbol(const void *key, const void *element)
{
    const struct data_symbol *symbol = element;
    uint64_t address = *(const uint64_t *)key;
    return address < symbol->start ? -1 : address >= symbol->end;
}

bool modules_variable_at(struct modules *modules, uint64_t address, struct variable *variable)
{
    struct process_module *holder = modules_find(modules, address);
    struct process_module *module = holder ?: modules_program(modules);
    if (!module)
        return false;
    read_symbols(modules, module);
    if (!module->data.count)
        return false;
    uint64_t key = holder ? address : thread_local_offset(modules, module->binary->elf, address);
    const struct data_symbol *symbol =
        bsearch(&key, module->data.items, module->data.count, sizeof *symbol, compare_with_symbol);
    if (!symbol)
        return false;
    *variable = (struct variable){.symbol = symbol->name,
                                  .start = address - (key - symbol->start),
                                  .end = address + (symbol->end - key)};
    variable->has_type = modules_dwarf(modules, module) &&
                         type_index_find_variable(&modules->types, symbol->start, &variable->type);
    return true;
}
