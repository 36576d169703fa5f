#include "profile/module_file.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/readable.h"
#include "profile/elf_image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    MAX_NOTES_BYTES = 4096,
    MAX_DYNAMIC_ENTRIES = 4096,
    SEGMENTS_PER_READ = 32,
    SECTIONS_PER_READ = 64
};

size_t module_file_read(const struct module_file *file, uint64_t offset, void *data, size_t bytes)
{
    if (file->descriptor >= 0)
        return file_read_at(file->descriptor, offset, data, bytes);
    struct readable_range range = {0};
    if (!readable_check(&range, offset, bytes))
        bytes = size_min(bytes, os_page_bytes() - offset % os_page_bytes());
    if (!offset || !bytes || !readable_check(&range, offset, bytes))
        return 0;
    memcpy(data, (const void *)offset, bytes);
    return bytes;
}

static bool read_whole(const struct module_file *file, uint64_t offset, void *data, size_t bytes)
{
    return module_file_read(file, offset, data, bytes) == bytes;
}

/* Another thread may have closed every descriptor, and opened its own file under our number. */
void module_file_close(const struct module_file *file)
{
    if (file->descriptor >= 0 && descriptor_is(file->descriptor, file->identity))
        descriptor_close(file->descriptor);
}

static int open_descriptor(struct module_file *file, const char *path)
{
    /* Whatever has taken the file's place, even a pipe, must not block. */
    *file = (struct module_file){.descriptor = descriptor_open(path, O_RDONLY | O_NONBLOCK)};
    if (file->descriptor < 0)
        return -file->descriptor;
    file->identity = descriptor_identity(file->descriptor);
    return 0;
}

static bool has_build_id_of(const struct module_file *file, const Elf64_Ehdr *header,
                            const struct module *module)
{
    Elf64_Phdr segments[SEGMENTS_PER_READ];
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (i % SEGMENTS_PER_READ == 0 &&
            !read_whole(file, header->e_phoff + i * sizeof *segments, segments,
                        size_min(header->e_phnum - i, SEGMENTS_PER_READ) * sizeof *segments))
            return false;
        Elf64_Phdr segment = segments[i % SEGMENTS_PER_READ];
        if (segment.p_type != PT_NOTE)
            continue;
        uint8_t notes[MAX_NOTES_BYTES];
        size_t bytes = module_file_read(file, segment.p_offset, notes,
                                        size_min(segment.p_filesz, sizeof notes));
        const uint8_t *id = elf_find_build_id(notes, bytes, segment.p_align, &bytes);
        if (id)
            return bytes == module->build_id_bytes && memcmp(id, module->build_id, bytes) == 0;
    }
    return false;
}

static bool is_file_of(const struct module_file *file, const Elf64_Ehdr *header,
                       const struct module *module)
{
    if (module->build_id_bytes)
        return has_build_id_of(file, header, module);
    struct file_version version = file_version_of(file->descriptor);
    return memcmp(&version, &module->version, sizeof version) == 0;
}

/* The full table if there is one, or else the dynamic one, or else a section of type SHT_NULL. */
static Elf64_Shdr find_symbol_section(const struct module_file *file, const Elf64_Ehdr *header)
{
    Elf64_Shdr sections[SECTIONS_PER_READ], found = {.sh_type = SHT_NULL};
    for (size_t first = 0; first < header->e_shnum; first += SECTIONS_PER_READ) {
        size_t wanted = size_min(header->e_shnum - first, SECTIONS_PER_READ);
        size_t bytes = module_file_read(file, header->e_shoff + first * sizeof *sections, sections,
                                        wanted * sizeof *sections);
        for (size_t i = 0; i < bytes / sizeof *sections; i++) {
            if (sections[i].sh_type == SHT_SYMTAB)
                return sections[i];
            if (sections[i].sh_type == SHT_DYNSYM)
                found = sections[i];
        }
    }
    return found;
}

static bool find_tables_by_sections(struct module_file *file, const Elf64_Ehdr *header)
{
    Elf64_Shdr symbols = find_symbol_section(file, header), strings = {0};
    if (symbols.sh_type == SHT_NULL ||
        !read_whole(file, header->e_shoff + symbols.sh_link * sizeof strings, &strings,
                    sizeof strings))
        return false;
    file->symbols_offset = symbols.sh_offset;
    file->symbols_bytes = symbols.sh_size;
    file->strings_offset = strings.sh_offset;
    return true;
}

static int open_on_disk(struct module_file *file, const struct module *module, const char *path)
{
    int error = open_descriptor(file, path);
    if (error)
        return error;
    Elf64_Ehdr header = {0};
    if (read_whole(file, 0, &header, sizeof header) && elf_header_is_valid(&header) &&
        is_file_of(file, &header, module) && find_tables_by_sections(file, &header))
        return 0;
    module_file_close(file);
    return ESTALE;
}

/* Returns 0 if the dynamic section has no such entry. */
static uintptr_t find_table(const struct module_file *file, const struct module *module,
                            Elf64_Sxword tag)
{
    for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
        Elf64_Dyn entry = {.d_tag = DT_NULL};
        read_whole(file, module->dynamic + i * sizeof entry, &entry, sizeof entry);
        if (entry.d_tag == DT_NULL)
            break;
        /* The loader has added the bias to some of them. */
        if (entry.d_tag == tag)
            return entry.d_un.d_ptr + (entry.d_un.d_ptr < module->header ? module->bias : 0);
    }
    return 0;
}

/* Nothing gives the symbol table's size, but every linker puts one of these right after it. */
static bool find_tables_in_memory(struct module_file *file, const struct module *module)
{
    static const Elf64_Sxword followers[] = {DT_STRTAB,  DT_VERSYM,   DT_VERDEF,
                                             DT_VERNEED, DT_GNU_HASH, DT_HASH};
    uintptr_t start = find_table(file, module, DT_SYMTAB), end = UINTPTR_MAX;
    for (size_t i = 0; i < COUNT_OF(followers); i++) {
        uintptr_t table = find_table(file, module, followers[i]);
        if (table > start)
            end = size_min(end, table);
    }
    file->symbols_offset = start;
    file->symbols_bytes = end - start;
    file->strings_offset = find_table(file, module, DT_STRTAB);
    return start && end != UINTPTR_MAX && file->strings_offset;
}

static bool is_still_loaded(const struct module *module)
{
    return module_get(module_find(module->code_start)) == module;
}

static bool open_in_memory(struct module_file *file, const struct module *module)
{
    *file = (struct module_file){.descriptor = -1};
    if (!module->is_permanent && !module->is_vdso &&
        (!is_still_loaded(module) || open_descriptor(file, OWN_MEMORY_PATH)))
        return false;
    if (find_tables_in_memory(file, module))
        return true;
    module_file_close(file);
    return false;
}

int module_file_open(struct module_file *file, const struct module *module)
{
    int error = module->is_vdso ? ENOENT : open_on_disk(file, module, module->path);
    if (error && module->is_program && open_on_disk(file, module, OWN_PROGRAM_LINK) == 0)
        return 0;
    /* The caller can make room, and the file has more names. */
    return error && error != EMFILE && open_in_memory(file, module) ? 0 : error;
}
