#include "profile/elf_image.h"

#include "base/numbers.h"

#include <string.h>

bool elf_header_is_valid(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_phentsize == sizeof(Elf64_Phdr);
}

const uint8_t *elf_find_build_id(const uint8_t *notes, size_t bytes, size_t alignment,
                                 size_t *id_bytes)
{
    alignment = alignment == sizeof(Elf64_Xword) ? alignment : sizeof(Elf64_Word);
    Elf64_Nhdr note;
    for (size_t position = 0; position + sizeof note <= bytes;) {
        memcpy(&note, notes + position, sizeof note);
        size_t name = position + sizeof note;
        size_t content = align_up(name + note.n_namesz, alignment);
        if (content + note.n_descsz > bytes)
            return NULL;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            *id_bytes = note.n_descsz;
            return notes + content;
        }
        position = align_up(content + note.n_descsz, alignment);
    }
    return NULL;
}
