/* MiniDebugInfo: Fedora and its relatives strip a binary, but keep the function symbols that are
 * not exported in a small ELF file, compressed with xz, in the section .gnu_debugdata. */
#pragma once

#include "report/symbolize/elf_file.h"

struct mini_debug_info {
    Elf *elf; /* NULL if the section is absent or damaged */
    char *image;
};

struct mini_debug_info mini_debug_info_open(const struct elf_file *file);
void mini_debug_info_close(struct mini_debug_info *info);
