/* The image holds the headers, then a mapping of the whole file, so that plain sections need no
 * copy, and then the inflated sections. */
#include "report/symbolize/debug_sections.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/sort.h"
#include "report/symbolize/jobs.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define SECTION_MAX_BYTES (16 * GIB)
/* A .zdebug section starts with this, and then its inflated size, big-endian. */
#define ZDEBUG_MAGIC "ZLIB"

enum { NAME_BYTES = 32, ZDEBUG_MAGIC_BYTES = sizeof(ZDEBUG_MAGIC) - 1 };
/* The last is ELFCOMPRESS_ZSTD, which <elf.h> has only since glibc 2.37. */
enum method { PLAIN, WITH_ZLIB = ELFCOMPRESS_ZLIB, WITH_ZSTD = 2 };

static const char *const needed_sections[] = {
    ".debug_info",     ".debug_abbrev", ".debug_str",      ".debug_str_offsets",
    ".debug_addr",     ".debug_line",   ".debug_line_str", ".debug_ranges",
    ".debug_rnglists", ".debug_types",  ".debug_loc",      ".debug_loclists",
};
/* The last ones, which are large, and say only where variables are. */
enum { LOCATION_SECTIONS = 2 };

/* The image's first two sections are the null one and the table of names. */
enum { NAMES_INDEX = 1, FIRST_INDEX, MAX_SECTIONS = FIRST_INDEX + COUNT_OF(needed_sections) };

struct image_headers {
    Elf64_Ehdr file;
    Elf64_Shdr sections[MAX_SECTIONS];
    char names[MAX_SECTIONS][NAME_BYTES];
};

struct section {
    const char *name;
    enum method method;
    size_t stored_offset, stored_bytes; /* In the file, after any header for its compression */
    size_t offset, size;                /* In the image */
    bool damaged;
};

struct layout {
    struct byte_range file;
    struct section sections[COUNT_OF(needed_sections)];
    size_t count;
    uint8_t *image;
};

static bool skip_stored(struct section *section, size_t bytes)
{
    if (section->stored_bytes < bytes)
        return false;
    section->stored_offset += bytes;
    section->stored_bytes -= bytes;
    return true;
}

static bool read_compression_header(struct section *section, Elf *elf, Elf_Scn *stored)
{
    GElf_Chdr header;
    if (!gelf_getchdr(stored, &header) ||
        (header.ch_type != WITH_ZLIB && header.ch_type != WITH_ZSTD))
        return false;
    section->method = header.ch_type;
    section->size = header.ch_size;
    return skip_stored(section, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
}

static bool read_zdebug_header(struct section *section, struct byte_range file)
{
    const uint8_t *header = file.bytes + section->stored_offset;
    uint64_t size;
    if (!skip_stored(section, ZDEBUG_MAGIC_BYTES + sizeof(size)) ||
        memcmp(header, ZDEBUG_MAGIC, ZDEBUG_MAGIC_BYTES) != 0)
        return false;
    memcpy(&size, header + ZDEBUG_MAGIC_BYTES, sizeof(size));
    section->method = WITH_ZLIB;
    section->size = be64toh(size);
    return true;
}

/* Returns false only for a section that is there and damaged. */
static bool add_section(struct layout *layout, const struct elf_file *file, const char *name)
{
    char zdebug_name[NAME_BYTES];
    snprintf(zdebug_name, sizeof(zdebug_name), ".z%s", name + 1);
    Elf_Scn *modern = elf_file_section_named(file, name);
    Elf_Scn *stored = modern ? modern : elf_file_section_named(file, zdebug_name);
    if (!stored)
        return true;
    GElf_Shdr header;
    if (!gelf_getshdr(stored, &header) || header.sh_offset > layout->file.size ||
        header.sh_size > layout->file.size - header.sh_offset)
        return false;
    struct section *section = &layout->sections[layout->count++];
    *section = (struct section){.name = name,
                                .stored_offset = header.sh_offset,
                                .stored_bytes = header.sh_size,
                                .size = header.sh_size};
    if (modern && !(header.sh_flags & SHF_COMPRESSED))
        return true;
    return (modern ? read_compression_header(section, file->elf, stored)
                   : read_zdebug_header(section, layout->file)) &&
           section->size <= SECTION_MAX_BYTES;
}

static bool map_image(struct debug_sections *sections, struct layout *layout, int descriptor)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t file_start = align_up(sizeof(struct image_headers), page_bytes);
    size_t end = align_up(file_start + layout->file.size, page_bytes);
    for (size_t i = 0; i < layout->count; i++) {
        struct section *section = &layout->sections[i];
        section->offset = section->method == PLAIN ? file_start + section->stored_offset : end;
        if (section->method != PLAIN)
            end = align_up(end + section->size, page_bytes);
    }
    uint8_t *image =
        mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (image == MAP_FAILED)
        return false;
    sections->image = layout->image = image;
    sections->image_bytes = end;
    return mmap(image + file_start, layout->file.size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, descriptor, 0) != MAP_FAILED;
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
    struct layout *layout = context;
    struct section *section = &layout->sections[job];
    struct byte_range input = {layout->file.bytes + section->stored_offset, section->stored_bytes};
    uint8_t *output = layout->image + section->offset;
    size_t size = section->size;
    if (section->method == WITH_ZLIB)
        section->damaged = !inflate_zlib(input, output, size);
    else
        section->damaged = ZSTD_decompress(output, size, input.bytes, input.size) != size;
}

static size_t inflating_cost(const struct section *section)
{
    return section->method == PLAIN ? 0 : 1 + section->stored_bytes;
}

static int costliest_first(const void *left, const void *right)
{
    return COMPARE(inflating_cost(right), inflating_cost(left));
}

static bool inflate_sections(struct layout *layout, const char *shown_name)
{
    qsort(layout->sections, layout->count, sizeof(struct section), costliest_first);
    size_t count = 0;
    while (count < layout->count && layout->sections[count].method != PLAIN)
        count++;
    jobs_run(&(struct jobs){count, inflate_section, layout, "inflating sections of", shown_name});
    for (size_t i = 0; i < count; i++) {
        if (layout->sections[i].damaged)
            return false;
    }
    return true;
}

static bool put_in_byte_order(void *items, size_t bytes, Elf_Type type, unsigned byte_order)
{
    Elf_Data data = {.d_buf = items, .d_type = type, .d_version = EV_CURRENT, .d_size = bytes};
    return elf64_xlatetof(&data, &data, byte_order) != NULL;
}

static bool write_headers(const struct layout *layout, Elf *original)
{
    struct image_headers *headers = (struct image_headers *)layout->image;
    Elf64_Ehdr *file = &headers->file;
    if (!gelf_getehdr(original, file))
        return false;
    file->e_ident[EI_CLASS] = ELFCLASS64;
    file->e_ehsize = sizeof(*file);
    file->e_phoff = file->e_phnum = 0;
    file->e_shoff = offsetof(struct image_headers, sections);
    file->e_shentsize = sizeof(Elf64_Shdr);
    file->e_shnum = FIRST_INDEX + layout->count;
    file->e_shstrndx = NAMES_INDEX;
    headers->sections[NAMES_INDEX] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct image_headers, names),
        .sh_size = sizeof(headers->names),
    };
    for (size_t i = 0; i < layout->count; i++) {
        const struct section *section = &layout->sections[i];
        size_t index = FIRST_INDEX + i;
        snprintf(headers->names[index], NAME_BYTES, "%s", section->name);
        headers->sections[index] = (Elf64_Shdr){
            .sh_name = index * NAME_BYTES,
            .sh_type = SHT_PROGBITS,
            .sh_offset = section->offset,
            .sh_size = section->size,
        };
    }
    unsigned order = file->e_ident[EI_DATA];
    return put_in_byte_order(headers->sections, sizeof(headers->sections), ELF_T_SHDR, order) &&
           put_in_byte_order(file, sizeof(*file), ELF_T_EHDR, order);
}

static struct byte_range section_bytes(const struct layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct section *section = &layout->sections[i];
        if (strcmp(section->name, name) == 0)
            return (struct byte_range){layout->image + section->offset, section->size};
    }
    return (struct byte_range){0};
}

static bool load(struct debug_sections *sections, const struct elf_file *file,
                 const char *shown_name, size_t section_count)
{
    *sections = (struct debug_sections){0};
    struct layout layout = {0};
    layout.file.bytes = (const uint8_t *)elf_rawfile(file->elf, &layout.file.size);
    if (!layout.file.bytes)
        return false;
    for (size_t i = 0; i < section_count; i++) {
        if (!add_section(&layout, file, needed_sections[i]))
            return false;
    }
    if (!map_image(sections, &layout, file->descriptor) || !inflate_sections(&layout, shown_name) ||
        !write_headers(&layout, file->elf))
        return false;
    sections->lines = (struct line_sections){
        .line = section_bytes(&layout, ".debug_line"),
        .line_str = section_bytes(&layout, ".debug_line_str"),
        .str = section_bytes(&layout, ".debug_str"),
    };
    sections->elf = elf_memory((char *)sections->image, sections->image_bytes);
    return sections->elf != NULL;
}

bool debug_sections_load(struct debug_sections *sections, const struct elf_file *file,
                         const char *shown_name)
{
    return load(sections, file, shown_name, COUNT_OF(needed_sections) - LOCATION_SECTIONS);
}

bool debug_sections_load_with_locations(struct debug_sections *sections,
                                        const struct elf_file *file, const char *shown_name)
{
    return load(sections, file, shown_name, COUNT_OF(needed_sections));
}

void debug_sections_free(struct debug_sections *sections)
{
    elf_end(sections->elf);
    if (sections->image)
        munmap(sections->image, sections->image_bytes);
}
