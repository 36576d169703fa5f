#include "base/os/vdso.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

static uintptr_t dynamic_value(const ElfW(Dyn) * entry, long tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

void *vdso_find(const char *name)
{
    int saved_errno = errno;
    uintptr_t image = getauxval(AT_SYSINFO_EHDR), bias = 0;
    errno = saved_errno;
    const ElfW(Ehdr) *header = (const void *)image;
    const ElfW(Dyn) *dynamic = NULL;
    for (size_t i = 0; header && i < header->e_phnum; i++) {
        const ElfW(Phdr) *part = (const ElfW(Phdr) *)(image + header->e_phoff) + i;
        if (part->p_type == PT_LOAD && !part->p_offset)
            bias = image - part->p_vaddr;
        else if (part->p_type == PT_DYNAMIC)
            dynamic = (const void *)(image + part->p_offset);
    }
    if (!dynamic || !dynamic_value(dynamic, DT_SYMTAB))
        return NULL;
    /* Kernels differ in their hash tables, which give the count. In all, the names come next. */
    const char *names = (const char *)(bias + dynamic_value(dynamic, DT_STRTAB));
    const ElfW(Sym) *symbol = (const void *)(bias + dynamic_value(dynamic, DT_SYMTAB));
    for (; symbol && (const char *)(symbol + 1) <= names; symbol++) {
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < dynamic_value(dynamic, DT_STRSZ) &&
            !strcmp(names + symbol->st_name, name))
            return (void *)(bias + symbol->st_value);
    }
    return NULL;
}
