#include "profile/module.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/readable.h"
#include "base/own_memory.h"
#include "base/own_table.h"
#include "profile/elf_image.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

/* Racing threads may each add the same module, which does no harm. */
typedef const struct module *_Atomic module_slot;
static struct own_table modules;
static atomic_uint ids_used = MODULE_NONE + 1;
/* Only of modules without a build ID. */
static atomic_bool was_unloaded[MODULE_LIMIT];

/* Modules and their paths are copied into chunks, which are never freed. */
#define CHUNK_BYTES (16 * KIB)

struct chunk {
    atomic_size_t used_bytes;
    _Alignas(struct module) char data[];
};

static const void *keep(const void *data, size_t bytes)
{
    static struct chunk *_Atomic newest;
    const size_t room_bytes = CHUNK_BYTES - sizeof(struct chunk);
    size_t taken_bytes = align_up(bytes, _Alignof(struct module));
    while (taken_bytes <= room_bytes) {
        struct chunk *chunk = newest;
        size_t offset = chunk ? atomic_fetch_add(&chunk->used_bytes, taken_bytes) : room_bytes;
        if (chunk && offset + taken_bytes <= room_bytes)
            return memcpy(chunk->data + offset, data, bytes);
        struct chunk *fresh = own_memory_map(CHUNK_BYTES);
        if (!fresh)
            break;
        if (!atomic_compare_exchange_strong(&newest, &chunk, fresh))
            own_memory_unmap(fresh);
    }
    return NULL;
}

static const char *keep_text(const char *text)
{
    return keep(text, strlen(text) + 1);
}

const struct module *module_get(module_id id)
{
    module_slot *slot = own_table_find(&modules, id, sizeof *slot);
    /* Pairs with add_module. */
    return slot ? atomic_load_explicit(slot, memory_order_acquire) : NULL;
}

/* The loader's list starts with what was loaded with the program, the loader among it, and that
 * part never changes. What follows the loader may be permanent too, but nothing says so. */
static bool is_permanent(const struct link_map *wanted)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        if (map == wanted)
            return true;
        if (map->l_addr == _r_debug.r_ldbase)
            break;
    }
    return false;
}

/* BOLT moves the segment table far from the header. */
static uintptr_t find_program_header(uintptr_t bias)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset < os_page_bytes())
            return bias + segments[i].p_vaddr - segments[i].p_offset;
    }
    return 0;
}

/* The loader reports a module with gaps between its segments one segment at a time. */
static const Elf64_Ehdr *find_header(const struct dl_find_object *found)
{
    const uintptr_t candidates[] = {
        (uintptr_t)found->dlfo_map_start,
        found->dlfo_link_map->l_addr,
        found->dlfo_link_map == _r_debug.r_map ? find_program_header(found->dlfo_link_map->l_addr)
                                               : 0,
    };
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct readable_range range = {0};
        const Elf64_Ehdr *header = (const Elf64_Ehdr *)candidates[i];
        if (header && readable_check(&range, candidates[i], sizeof *header) &&
            elf_header_is_valid(header) &&
            readable_check(&range, candidates[i] + header->e_phoff,
                           header->e_phnum * sizeof(Elf64_Phdr)))
            return header;
    }
    return NULL;
}

static void note_build_id(struct module *module, const Elf64_Phdr *segment)
{
    uintptr_t notes = module->bias + segment->p_vaddr;
    if (module->build_id_bytes ||
        !readable_check(&(struct readable_range){0}, notes, segment->p_filesz))
        return;
    size_t bytes = 0;
    const uint8_t *id =
        elf_find_build_id((const uint8_t *)notes, segment->p_filesz, segment->p_align, &bytes);
    if (!id || bytes > MAX_BUILD_ID_BYTES)
        return;
    memcpy(module->build_id, id, bytes);
    module->build_id_bytes = bytes;
    for (size_t i = 0; i < bytes; i++)
        snprintf(module->build_id_text + 2 * i, sizeof "ff", "%02x", id[i]);
    /* Only the header's page is sure to be readable in whatever is loaded here next. */
    if ((uintptr_t)id + bytes - module->header <= os_page_bytes())
        module->loaded_build_id = id;
}

static void note_load_segment(struct module *module, const Elf64_Phdr *segment)
{
    uintptr_t start = module->bias + segment->p_vaddr;
    uintptr_t end = align_up(start + segment->p_memsz, os_page_bytes());
    module->end = start + segment->p_memsz;
    if ((uintptr_t)module->eh_frame_header - start < segment->p_memsz) {
        module->eh_frame_start = align_down(start, os_page_bytes());
        module->eh_frame_end = end;
    }
    if (!(segment->p_flags & PF_X) || module->code_count == MAX_CODE_SEGMENTS)
        return;
    module->has_plain_code = !module->code_count && (segment->p_flags & PF_R);
    uintptr_t first_page = align_down(start, os_page_bytes());
    module->code[module->code_count++] =
        (struct code_segment){first_page, end, segment->p_offset - (start - first_page)};
    module->code_start = module->code[0].start;
    module->code_end = end;
}

const struct code_segment *module_segment_at(const struct module *module, uintptr_t address)
{
    size_t index = 0;
    while (index + 1 < module->code_count && address >= module->code[index + 1].start)
        index++;
    return &module->code[index];
}

uint64_t module_file_offset(const struct module *module, uintptr_t address)
{
    const struct code_segment *segment = module_segment_at(module, address);
    return address - segment->start + segment->file_offset;
}

static bool holds_code_at(const struct module *module, uintptr_t address)
{
    return address >= module->code_start && address < module->code_end;
}

bool module_lost_its_file(const struct module *module, char marked_path[PATH_MAX])
{
    return !module->build_id_bytes &&
           own_files_mapping_is_deleted(module->code[0].start, module->code[0].end, marked_path);
}

bool module_path_misleads(module_id id)
{
    const struct module *module = module_get(id);
    if (module->was_deleted || module->build_id_bytes)
        return module->was_deleted;
    /* A loaded module's file that is merely out of reach, or was touched, is still the right one.
     */
    struct file_version now = file_version_at(module->path);
    char path[PATH_MAX];
    return memcmp(&now, &module->version, sizeof now) != 0 &&
           (was_unloaded[id] || module_lost_its_file(module, path));
}

/* As /proc/self/fd/N is, for a file in memory. */
static bool is_link_to(const char *link, const char *path)
{
    char target[PATH_MAX];
    return file_read_link(link, target) > 0 && !strcmp(target, path);
}

static bool note_file(struct module *module, const char *name)
{
    char path[PATH_MAX];
    module->loader_name = module->path = keep_text(name);
    if (module->is_vdso) {
        module->path = "[vdso]";
    } else if (name[0] != '/') {
        own_files_mapped_path(module->code[0].start, module->code[0].end, name, path);
        module->path = keep_text(path);
    }
    if (!module->path || !module->loader_name)
        return false;
    if (module->build_id_bytes)
        return true;
    if (!module_lost_its_file(module, path) || is_link_to(module->path, path)) {
        module->version = file_version_at(module->path);
        return true;
    }
    /* AT_BASE is 0 where the loader was run as the program. */
    if (module->is_program && getauxval(AT_BASE))
        module->version = file_version_at(OWN_PROGRAM_LINK);
    module->was_deleted = true;
    return true;
}

static bool describe(struct module *module, const struct dl_find_object *found)
{
    const struct link_map *map = found->dlfo_link_map;
    const Elf64_Ehdr *header = find_header(found);
    if (!header)
        return false;
    *module = (struct module){
        .header = (uintptr_t)header,
        .bias = map->l_addr,
        .dynamic = (uintptr_t)map->l_ld,
        .eh_frame_header = found->dlfo_eh_frame,
        .is_program = map == _r_debug.r_map,
        .is_loader = map->l_addr == _r_debug.r_ldbase,
        .is_vdso = (uintptr_t)header == getauxval(AT_SYSINFO_EHDR),
        .is_permanent = is_permanent(map),
    };
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(module->header + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD)
            note_load_segment(module, &segments[i]);
        else if (segments[i].p_type == PT_NOTE)
            note_build_id(module, &segments[i]);
    }
    /* A program that this code is linked into, such as a unit test, keeps its frames. */
    module->is_hprof = !module->is_program && holds_code_at(module, (uintptr_t)describe);
    return note_file(module, map->l_name);
}

bool module_table_is_full(void)
{
    return ids_used >= MODULE_LIMIT;
}

static module_id add_module(const struct dl_find_object *found)
{
    struct module module;
    if (module_table_is_full() || !describe(&module, found))
        return MODULE_NONE;
    const struct module *kept = keep(&module, sizeof module);
    unsigned id = kept ? own_table_add(&modules, &ids_used, MODULE_LIMIT, sizeof(module_slot)) : 0;
    if (!id)
        return MODULE_NONE;
    module_slot *slot = own_table_at(&modules, id, sizeof *slot);
    /* Pairs with module_get. */
    atomic_store_explicit(slot, kept, memory_order_release);
    return (module_id)id;
}

/* A loaded module. Its file is asked about only if need be, and then once. */
struct candidate {
    struct dl_find_object found;
    struct file_version version;
    bool has_version;
};

static bool find_candidate(uintptr_t address, struct candidate *candidate)
{
    candidate->has_version = false;
    return _dl_find_object((void *)address, &candidate->found) == 0;
}

/* A name may lead to another file by the time that it is loaded again. */
static bool has_same_file(module_id id, struct candidate *candidate)
{
    if (!was_unloaded[id])
        return true;
    if (!candidate->has_version)
        candidate->version = file_version_at(candidate->found.dlfo_link_map->l_name);
    candidate->has_version = true;
    if (memcmp(&candidate->version, &module_get(id)->version, sizeof candidate->version) != 0)
        return false;
    was_unloaded[id] = false;
    return true;
}

/* After dlclose, another library may get the same address, size and even link map. */
static bool is_same(module_id id, struct candidate *candidate)
{
    const struct dl_find_object *found = &candidate->found;
    const struct module *module = module_get(id);
    if (!module || module->bias != found->dlfo_link_map->l_addr ||
        module->eh_frame_header != found->dlfo_eh_frame)
        return false;
    if (module->loaded_build_id && module->header == (uintptr_t)found->dlfo_map_start)
        return memcmp(module->loaded_build_id, module->build_id, module->build_id_bytes) == 0;
    return strcmp(module->loader_name, found->dlfo_link_map->l_name) == 0 &&
           has_same_file(id, candidate);
}

static module_id find_added(struct candidate *candidate)
{
    for (size_t id = ids_used - 1; id != MODULE_NONE; id--) {
        if (is_same((module_id)id, candidate))
            return (module_id)id;
    }
    return MODULE_NONE;
}

static module_id find_or_add(uintptr_t address)
{
    struct candidate candidate;
    if (!find_candidate(address, &candidate))
        return MODULE_NONE;
    return find_added(&candidate) ?: add_module(&candidate.found);
}

static module_id if_code(module_id id, uintptr_t address)
{
    return id != MODULE_NONE && holds_code_at(module_get(id), address) ? id : MODULE_NONE;
}

module_id module_find(uintptr_t address)
{
    return if_code(find_or_add(address), address);
}

bool module_find_known(uintptr_t address, module_id *id)
{
    struct candidate candidate;
    bool is_in_module = find_candidate(address, &candidate);
    module_id added = is_in_module ? find_added(&candidate) : MODULE_NONE;
    *id = if_code(added, address);
    return !is_in_module || added != MODULE_NONE;
}

module_id module_find_program(void)
{
    /* patchelf may leave the dynamic section outside all segments. */
    return find_or_add((uintptr_t)_r_debug.r_map->l_ld) ?: find_or_add(getauxval(AT_ENTRY));
}

bool module_still_holds(module_id id, uintptr_t address)
{
    struct candidate candidate;
    if (!find_candidate(address, &candidate))
        return id == MODULE_NONE;
    return id != MODULE_NONE && is_same(id, &candidate);
}

bool module_place_is_taken(module_id id)
{
    const struct module *module = module_get(id);
    return module && find_candidate(module->code_start, &(struct candidate){0});
}

void module_note_unloads(void)
{
    for (size_t id = ids_used - 1; id != MODULE_NONE; id--) {
        const struct module *module = module_get((module_id)id);
        if (module && !module->build_id_bytes && !module->is_permanent && !was_unloaded[id] &&
            !module_still_holds((module_id)id, module->code_start))
            was_unloaded[id] = true;
    }
}
