/* Looks up many addresses in one file's DWARF. Each unit that holds any is read once, and units
 * are read side by side. */
#pragma once

#include "report/symbolize/address_set.h"
#include "report/symbolize/elf_file.h"
#include "report/symbolize/jobs.h"
#include "report/symbolize/query.h"
#include "report/util/memory.h"

/* Innermost first. Only the last frame's function may be NULL. */
struct frame_list {
    struct symbolizer_frame *frames;
    size_t count;
};

struct dwarf_lookup {
    const struct elf_file *file;
    const struct elf_file *shared_file; /* From dwz, or NULL */
    bool reads_only_lines;
    const char *shown_name; /* For the progress line */
    struct address_set set;
    struct arena *arenas; /* JOBS_MAX_WORKERS of them, to keep the answers */

    struct frame_list *answers;     /* One for each address; left alone where DWARF is silent */
    const char *missing_split_file; /* Becomes a .dwo file that was needed but not found */
};

/* Returns false if the DWARF cannot be read at all. */
bool dwarf_frames_find(struct dwarf_lookup *lookup);
