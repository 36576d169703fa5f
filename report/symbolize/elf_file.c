#include "report/symbolize/elf_file.h"

#include "report/util/memory.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *build_id_text(const void *bytes, size_t size)
{
    char *text = checked_calloc(2 * size + 1, 1);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, sizeof("ff"), "%02x", ((const unsigned char *)bytes)[i]);
    return text;
}

struct elf_file *elf_file_open(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        close(descriptor);
        return NULL;
    }
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
    struct elf_file *file = checked_calloc(1, sizeof(*file));
    *file = (struct elf_file){
        .path = checked_strdup(path),
        .build_id = build_id_text(id, id_size > 0 ? (size_t)id_size : 0),
        .descriptor = descriptor,
        .elf = elf,
    };
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->descriptor);
    free(file->build_id);
    free(file->path);
    free(file);
}

Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == type && header.sh_size > 0)
            return section;
    }
    return NULL;
}

static const char *section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names = 0;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    const char *name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS && header.sh_size > 0 &&
            strcmp(section_name(file, &header), name) == 0)
            return section;
    }
    return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section_named(file, ".debug_info") ||
           elf_file_section_named(file, ".zdebug_info");
}

/* objcopy empties a debug file's segments, and their offsets go with the bytes. */
static bool lost_its_offsets(const struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_filesz < segment.p_memsz)
            return !elf_file_section_named(file, ".text"); /* code may share a segment with .bss */
    }
    return false;
}

bool elf_file_has_fixed_code_at(const struct elf_file *file, uint64_t address)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (!gelf_getehdr(file->elf, &header) || header.e_type != ET_EXEC)
        return false;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            address - segment.p_vaddr < segment.p_memsz)
            return true;
    }
    return false;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t file_offset, uint64_t *address)
{
    bool lay_out_again = lost_its_offsets(file);
    uint64_t previous_end = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (lay_out_again && segment.p_align > 0) {
            /* As linkers do: the first free offset that agrees with the address. */
            segment.p_offset = previous_end + (segment.p_vaddr - previous_end) % segment.p_align;
            segment.p_filesz = segment.p_memsz;
            previous_end = segment.p_offset + segment.p_filesz;
        }
        if (file_offset - segment.p_offset < segment.p_filesz) {
            *address = file_offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}
