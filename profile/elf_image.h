/* Reads the parts of ELF that look the same in memory and in a file. Safe anywhere. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool elf_header_is_valid(const Elf64_Ehdr *header);

/* Finds the build ID in the bytes of a PT_NOTE segment. NULL if there is none. */
const uint8_t *elf_find_build_id(const uint8_t *notes, size_t bytes, size_t alignment,
                                 size_t *id_bytes);
