#include "base/exports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

/* The start of a GNU hash table. The filter's words, the buckets and the chains follow. */
struct hash_header {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
};

enum { ENDS_CHAIN = 1, HIDDEN_VERSION = 0x8000 };
/* The old table's second word. */
enum { OLD_SYMBOL_COUNT = 1 };

static const struct hash_header *header_of(const struct exports *exports)
{
    return (const struct hash_header *)exports->hash_table;
}

static const uint32_t *buckets_of(const struct exports *exports)
{
    const struct hash_header *header = header_of(exports);
    return (const uint32_t *)((const uint64_t *)(header + 1) + header->filter_words);
}

/* The old table is rare, so its hash is not used: all of its symbols count as one chain. */
static uint32_t bucket_count(const struct exports *exports)
{
    return exports->hash_table ? header_of(exports)->bucket_count : 1;
}

/* The symbol after this one in its chain, or 0. */
static uint32_t next_in_chain(const struct exports *exports, uint32_t symbol)
{
    if (!exports->hash_table)
        return symbol + 1 < exports->old_hash_table[OLD_SYMBOL_COUNT] ? symbol + 1 : 0;
    const struct hash_header *header = header_of(exports);
    const uint32_t *chains = buckets_of(exports) + header->bucket_count;
    return chains[symbol - header->first_symbol] & ENDS_CHAIN ? 0 : symbol + 1;
}

static uint32_t first_in_chain(const struct exports *exports, uint32_t bucket)
{
    return exports->hash_table ? buckets_of(exports)[bucket] : next_in_chain(exports, 0);
}

const struct link_map *exports_module_at(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static uintptr_t dynamic_value(const Elf64_Dyn *entry, Elf64_Sxword tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader adds the bias to the section's addresses only where it is writable. */
static bool has_bias_added(const Elf64_Dyn *dynamic)
{
    return exports_module_at((const void *)dynamic_value(dynamic, DT_SYMTAB)) ==
           exports_module_at(dynamic);
}

bool exports_open(struct exports *exports, uintptr_t bias, const Elf64_Dyn *dynamic)
{
    *exports = (struct exports){.bias = bias};
    if (!dynamic)
        return false;
    uintptr_t missing_bias = has_bias_added(dynamic) ? 0 : bias;
    for (const Elf64_Dyn *entry = dynamic; entry->d_tag != DT_NULL; entry++) {
        uintptr_t table = entry->d_un.d_ptr + missing_bias;
        if (entry->d_tag == DT_GNU_HASH)
            exports->hash_table = (const uint32_t *)table;
        else if (entry->d_tag == DT_HASH)
            exports->old_hash_table = (const uint32_t *)table;
        else if (entry->d_tag == DT_VERSYM)
            exports->versions = (const Elf64_Half *)table;
        else if (entry->d_tag == DT_SYMTAB)
            exports->symbols = (const Elf64_Sym *)table;
        else if (entry->d_tag == DT_STRTAB)
            exports->names = (const char *)table;
        else if (entry->d_tag == DT_RELA)
            exports->relocations = table;
    }
    return (exports->hash_table || exports->old_hash_table) && exports->symbols && exports->names &&
           bucket_count(exports);
}

bool exports_open_module(struct exports *exports, const struct link_map *module)
{
    return module && exports_open(exports, module->l_addr, module->l_ld);
}

static uint32_t hash_of(const char *name)
{
    enum { SEED = 5381, FACTOR = 33 };
    uint32_t hash = SEED;
    for (; *name; name++)
        hash = hash * FACTOR + (unsigned char)*name;
    return hash;
}

static bool is_exported(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

static bool is_default_version(const struct exports *exports, uint32_t symbol)
{
    return !exports->versions || !(exports->versions[symbol] & HIDDEN_VERSION);
}

static const Elf64_Sym *find_symbol(const struct exports *exports, const char *name,
                                    const void *address)
{
    uint32_t index = first_in_chain(exports, hash_of(name) % bucket_count(exports));
    for (; index; index = next_in_chain(exports, index)) {
        const Elf64_Sym *symbol = &exports->symbols[index];
        if (is_exported(symbol) && strcmp(exports->names + symbol->st_name, name) == 0 &&
            (address ? exports->bias + symbol->st_value == (uintptr_t)address
                     : is_default_version(exports, index)))
            return symbol;
    }
    return NULL;
}

const Elf64_Sym *exports_find_function(const struct exports *exports, const char *name,
                                       const void *address)
{
    const Elf64_Sym *symbol = find_symbol(exports, name, address);
    return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? symbol : NULL;
}

void *exports_find_variable(const struct exports *exports, const char *name, size_t bytes)
{
    const Elf64_Sym *symbol = find_symbol(exports, name, NULL);
    return symbol && symbol->st_size == bytes ? (void *)(exports->bias + symbol->st_value) : NULL;
}

uintptr_t exports_find(const struct exports *exports, const char *name)
{
    const Elf64_Sym *symbol = find_symbol(exports, name, NULL);
    if (!symbol)
        return 0;
    uintptr_t address = exports->bias + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((uintptr_t(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

void exports_each_function(const struct exports *exports, export_visitor *visit, void *context)
{
    for (uint32_t bucket = 0; bucket < bucket_count(exports); bucket++) {
        for (uint32_t index = first_in_chain(exports, bucket); index;
             index = next_in_chain(exports, index)) {
            const Elf64_Sym *symbol = &exports->symbols[index];
            uintptr_t start = exports->bias + symbol->st_value;
            if (is_exported(symbol) && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
                visit(exports->names + symbol->st_name, start, start + symbol->st_size, context);
        }
    }
}

bool exports_exist_at(const void *address, const char *name)
{
    const struct link_map *map = exports_module_at(address);
    struct exports exports;
    return exports_open_module(&exports, map) && exports_find(&exports, name);
}

static int look_for(struct dl_phdr_info *module, size_t bytes, void *name)
{
    (void)bytes;
    return exports_exist_at(module->dlpi_phdr, name);
}

bool exports_exist(const char *name)
{
    return dl_iterate_phdr(look_for, (void *)name);
}
