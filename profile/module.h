/* Remembers the program and the libraries that stacks have passed through, so that they can still
 * be named once they are unloaded. Entries never change and are never freed.
 * Lock-free: safe from any thread and in signal handlers. */
#pragma once

#include "base/os/file_reading.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint16_t module_id;
enum { MODULE_NONE, MODULE_LIMIT = 8192, MAX_BUILD_ID_BYTES = 64 };

/* Most files have one, and BOLT adds another. Code in further ones counts as generated. */
enum { MAX_CODE_SEGMENTS = 8 };

/* Whole pages. */
struct code_segment {
    uintptr_t start, end;
    uint64_t file_offset;
};

struct module {
    const char *path;
    const char *loader_name;        /* the link map's, which may be relative or empty */
    uintptr_t header;               /* where the ELF header is mapped */
    uintptr_t end;                  /* of the last segment */
    uintptr_t bias;                 /* an address in memory minus the same address in the file */
    uintptr_t dynamic;              /* where the dynamic section is mapped */
    uintptr_t code_start, code_end; /* around all of `code` */
    struct code_segment code[MAX_CODE_SEGMENTS];
    size_t code_count;
    const void *eh_frame_header;
    uintptr_t eh_frame_start, eh_frame_end; /* the pages of the segment that holds it */
    const uint8_t *loaded_build_id;         /* valid only while the module is loaded */
    uint8_t build_id[MAX_BUILD_ID_BYTES];
    size_t build_id_bytes;
    char build_id_text[2 * MAX_BUILD_ID_BYTES + 1];
    struct file_version version; /* only without a build ID */
    bool is_program, is_loader, is_vdso;
    bool is_hprof;
    bool was_deleted;    /* it has no build ID, and `path` led elsewhere when it was first seen */
    bool has_plain_code; /* all of it is readable, with no gap */
    bool is_permanent;   /* loaded with the program, so it cannot be unloaded */
};

/* The module whose code holds the address now. Needs a side stack's room. */
module_id module_find(uintptr_t address);
module_id module_find_program(void);
/* As module_find, but takes little stack. False if the module is new. */
bool module_find_known(uintptr_t address, module_id *id);

const struct module *module_get(module_id id);

/* For an address of the module's code. */
const struct code_segment *module_segment_at(const struct module *module, uintptr_t address);
uint64_t module_file_offset(const struct module *module, uintptr_t address);

/* For a loaded module without a build ID, which nothing else tells from its file's successor. */
bool module_lost_its_file(const struct module *module, char marked_path[PATH_MAX]);

/* Whether it has no build ID, and its path no longer leads to its file. */
bool module_path_misleads(module_id id);

/* Whether new modules go unrecorded from now on. */
bool module_table_is_full(void);

/* Whether an earlier answer of module_find for this address still stands. Takes little stack. */
bool module_still_holds(module_id id, uintptr_t address);

/* Whether any module lies where this one did. It reads nothing there, so another thread may be
 * unloading it. */
bool module_place_is_taken(module_id id);

/* Call after dlclose, so that a library without a build ID does not pass for an earlier one. */
void module_note_unloads(void);
