#include "process/symbol_edit.h"

#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "base/own_memory.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* The start of the loader's own record of a module. */
struct private_link_map {
    struct link_map public;
    void *real, *namespace, *names;
    const Elf64_Dyn *entries[DT_SYMTAB + 1];
};

/* Linkers put no code and no writable data between the symbols and the relocations. A large page
 * can reach past those, into code, which is never made writable. */
static bool unprotect_symbols(struct symbol_edit *edit)
{
    uintptr_t start = align_down((uintptr_t)edit->exports.symbols, os_page_bytes());
    uintptr_t end = align_up((uintptr_t)edit->exports.names, os_page_bytes());
    if (end > edit->exports.relocations || !os_protect(start, end - start, PROT_READ | PROT_WRITE))
        return false;
    edit->start = start;
    edit->end = end;
    return true;
}

/* A copy needs no change of rights, but it costs some 75 KB, so it comes second. Only the loader's
 * record changes: others who read libc's dynamic section expect the table inside libc. */
static bool switch_to_copy(struct private_link_map *record, const struct exports *exports,
                           struct symbol_copy *copy)
{
    const Elf64_Dyn *entry = record->public.l_ld;
    while (entry->d_tag != DT_SYMTAB)
        entry++;
    if (record->entries[DT_SYMTAB] != entry)
        return false;
    size_t bytes = (uintptr_t)exports->names - (uintptr_t)exports->symbols;
    own_memory_unmap(copy->symbols);
    copy->symbols = own_memory_map(bytes);
    if (!copy->symbols)
        return false;
    memcpy(copy->symbols, exports->symbols, bytes);
    /* Right whether or not the loader adds the bias to it. */
    copy->entry = *entry;
    copy->entry.d_un.d_ptr += (uintptr_t)copy->symbols - (uintptr_t)exports->symbols;
    /* For a look-up on another thread, whose reads depend on this pointer. */
    atomic_thread_fence(memory_order_release);
    record->entries[DT_SYMTAB] = &copy->entry;
    return true;
}

bool symbol_edit_begin(struct symbol_edit *edit, const struct link_map *module,
                       struct symbol_copy *copy)
{
    *edit = (struct symbol_edit){0};
    if (!exports_open_module(&edit->exports, module) ||
        (uintptr_t)edit->exports.symbols >= (uintptr_t)edit->exports.names)
        return false;
    struct private_link_map *record = (struct private_link_map *)module;
    if (record->entries[DT_SYMTAB] != &copy->entry) {
        if (unprotect_symbols(edit))
            return true;
        if (!switch_to_copy(record, &edit->exports, copy))
            return false;
    }
    edit->exports.symbols = copy->symbols;
    return true;
}

bool symbol_edit_point(const struct symbol_edit *edit, const char *name, const void *version,
                       uintptr_t target)
{
    Elf64_Sym *symbol = (Elf64_Sym *)exports_find_function(&edit->exports, name, version);
    if (!symbol || !target)
        return false;
    do {
        symbol->st_value = target - edit->exports.bias;
    } while (version && (uintptr_t)version != target &&
             (symbol = (Elf64_Sym *)exports_find_function(&edit->exports, name, version)));
    return true;
}

void symbol_edit_end(const struct symbol_edit *edit)
{
    if (edit->start)
        os_protect(edit->start, edit->end - edit->start, PROT_READ);
}
