#include "report/symbolize/symbol_table.h"

#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

/* By address, outer before inner. Among aliases, the last is the one that the profile writer would
 * store: `read` before `__read`, and `free` before `cfree`. */
static int compare_symbols(const void *left, const void *right)
{
    const struct function_symbol *a = left, *b = right;
    int order = COMPARE(a->start, b->start);
    if (!order)
        order = COMPARE(b->end, a->end);
    if (!order)
        order = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
    if (!order)
        order = COMPARE(strcspn(b->name, "@"), strcspn(a->name, "@"));
    return order ? order : COMPARE(b->place_in_file, a->place_in_file);
}

const struct function_symbol *symbol_covering(const struct function_symbol *symbol,
                                              uint64_t address)
{
    while (symbol && symbol->end <= address)
        symbol = symbol->enclosing;
    return symbol;
}

/* Returns whether the file has such a table. Takes NULL too. */
static bool add_symbols(struct symbol_table *table, Elf *elf, GElf_Word section_type)
{
    Elf_Scn *section = elf_section_of_type(elf, section_type);
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !gelf_getshdr(section, &header))
        return false;

    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0)
            continue;
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && *name)
            ARRAY_PUSH(&table->symbols,
                       (struct function_symbol){symbol.st_value, symbol.st_value + symbol.st_size,
                                                name, i, NULL});
    }
    return true;
}

void symbol_table_read(struct symbol_table *table, const struct elf_file *file)
{
    *table = (struct symbol_table){0};
    if (!add_symbols(table, file->elf, SHT_SYMTAB)) {
        add_symbols(table, file->elf, SHT_DYNSYM);
        table->mini = mini_debug_info_open(file);
        table->only_exports = !add_symbols(table, table->mini.elf, SHT_SYMTAB);
    }
    if (table->symbols.items)
        qsort(table->symbols.items, table->symbols.count, sizeof(struct function_symbol),
              compare_symbols);
    struct function_symbol *symbols = table->symbols.items;
    for (size_t i = 1; i < table->symbols.count; i++)
        symbols[i].enclosing = symbol_covering(&symbols[i - 1], symbols[i].start);
}

const struct function_symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct function_symbol *symbols = table->symbols.items;
    size_t low = 0, high = table->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? symbol_covering(&symbols[low - 1], address) : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    free(table->symbols.items);
    mini_debug_info_close(&table->mini);
}
