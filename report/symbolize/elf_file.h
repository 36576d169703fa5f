/* An ELF file opened for reading: its identity, sections and load layout. One thread at a time. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

struct elf_file {
    char *path;
    char *build_id; /* Lower-case hexadecimal; empty if the file has none */
    int descriptor;
    Elf *elf; /* A private mapping: changes never reach the file */
};

/* Returns NULL unless the path leads to a regular file in ELF format. Never blocks on a FIFO, and
 * never opens a device. */
struct elf_file *elf_file_open(const char *path);
/* Takes NULL too. */
void elf_file_close(struct elf_file *file);

/* These return NULL for a section that is absent or holds no bytes. */
Elf_Scn *elf_section_of_type(Elf *elf, GElf_Word type);
Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name);

bool elf_file_has_dwarf(const struct elf_file *file);

/* Whether this is a program that is not position-independent, with code at that address. */
bool elf_file_has_fixed_code_at(const struct elf_file *file, uint64_t address);

/* Gives the link-time address of an offset in the program or library. The file may be that binary
 * or its separate debug file. Returns false for an offset that is not loaded. */
bool elf_file_address_of(const struct elf_file *file, uint64_t file_offset, uint64_t *address);

/* The caller frees the result. */
char *build_id_text(const void *bytes, size_t size);
