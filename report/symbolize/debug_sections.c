#include "report/symbolize/debug_sections.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/sort.h"
#include "report/symbolize/jobs.h"
#include "report/util/text.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#define SECTION_MAX_BYTES (16 * GIB)

/* ELFCOMPRESS_ZSTD, which <elf.h> has only since glibc 2.37. */
enum { COMPRESSED_WITH_ZSTD = 2 };

static const char *const needed_sections[] = {
    "info", "abbrev",   "str",    "str_offsets", "addr",
    "line", "line_str", "ranges", "rnglists",    "types",
};

struct compressed_section {
    Elf_Scn *section;
    GElf_Chdr header;
    struct byte_range input;
    void *output; /* Mapped, header.ch_size bytes */
    bool inflated;
};

/* "info" for .debug_info and .zdebug_info; NULL for a section that is not DWARF. */
static const char *dwarf_name(const char *section_name)
{
    if (text_starts_with(section_name, ".debug_") || text_starts_with(section_name, ".zdebug_"))
        return strchr(section_name, '_') + 1;
    return NULL;
}

static bool is_needed(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(needed_sections); i++) {
        if (strcmp(name, needed_sections[i]) == 0)
            return true;
    }
    return false;
}

static void hide(Elf_Scn *section, GElf_Shdr *header)
{
    header->sh_type = SHT_NOBITS;
    gelf_update_shdr(section, header);
}

static bool add_compressed(struct debug_sections *sections, Elf *elf, Elf_Scn *section)
{
    GElf_Chdr header;
    const Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !gelf_getchdr(section, &header) || header.ch_size > SECTION_MAX_BYTES)
        return false;
    size_t header_size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct byte_range input = {(uint8_t *)data->d_buf + header_size, data->d_size - header_size};
    ARRAY_PUSH(&sections->compressed,
               (struct compressed_section){.section = section, .header = header, .input = input});
    return true;
}

static bool select_sections(struct debug_sections *sections, const struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *full_name = elf_file_section_name(file, &header);
        const char *name = dwarf_name(full_name);
        if (!name) {
            /* libdw would follow the link without checking what it leads to. */
            if (strcmp(full_name, ".gnu_debugaltlink") == 0)
                hide(section, &header);
        } else if (!is_needed(name)) {
            hide(section, &header);
        } else if (header.sh_flags & SHF_COMPRESSED) {
            if (!add_compressed(sections, file->elf, section))
                return false;
        } else if (text_starts_with(full_name, ".z") && elf_compress_gnu(section, 0, 0) < 0) {
            return false;
        }
    }
    return true;
}

static bool inflate_zlib(struct byte_range input, void *output, size_t size)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool inflated = state && libdeflate_zlib_decompress(state, input.bytes, input.size, output,
                                                        size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return inflated;
}

static void inflate_section(void *context, size_t job, size_t worker)
{
    (void)worker;
    struct compressed_section *section = (struct compressed_section *)context + job;
    struct byte_range input = section->input;
    size_t size = section->header.ch_size;
    void *output = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (output == MAP_FAILED)
        return;
    section->output = output;
    if (section->header.ch_type == ELFCOMPRESS_ZLIB)
        section->inflated = inflate_zlib(input, output, size);
    else if (section->header.ch_type == COMPRESSED_WITH_ZSTD)
        section->inflated = ZSTD_decompress(output, size, input.bytes, input.size) == size;
}

static int largest_first(const void *left, const void *right)
{
    const struct compressed_section *a = left, *b = right;
    return COMPARE(b->input.size, a->input.size);
}

static bool present_as_plain(const struct compressed_section *section)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section->section, NULL);
    if (!section->inflated || !data || !gelf_getshdr(section->section, &header))
        return false;
    data->d_buf = section->output;
    data->d_size = section->header.ch_size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section->section, &header);
}

static struct byte_range section_bytes(const struct elf_file *file, const char *name,
                                       const char *old_name)
{
    Elf_Scn *section = elf_file_section_named(file, name);
    const Elf_Data *data =
        elf_getdata(section ? section : elf_file_section_named(file, old_name), 0);
    return data && data->d_buf ? (struct byte_range){data->d_buf, data->d_size}
                               : (struct byte_range){0};
}

bool debug_sections_load(struct debug_sections *sections, const struct elf_file *file,
                         const char *shown_name)
{
    *sections = (struct debug_sections){0};
    if (!select_sections(sections, file))
        return false;
    struct compressed_section *compressed = sections->compressed.items;
    size_t count = sections->compressed.count;
    if (count > 0)
        qsort(compressed, count, sizeof(*compressed), largest_first);
    jobs_run(
        &(struct jobs){count, inflate_section, compressed, "inflating sections of", shown_name});
    for (size_t i = 0; i < count; i++) {
        if (!present_as_plain(&compressed[i]))
            return false;
    }
    sections->lines = (struct line_sections){
        .line = section_bytes(file, ".debug_line", ".zdebug_line"),
        .line_str = section_bytes(file, ".debug_line_str", ".zdebug_line_str"),
        .str = section_bytes(file, ".debug_str", ".zdebug_str"),
    };
    return true;
}

void debug_sections_free(struct debug_sections *sections)
{
    ARRAY_EACH (section, &sections->compressed) {
        if (section->output)
            munmap(section->output, section->header.ch_size);
    }
    free(sections->compressed.items);
}
