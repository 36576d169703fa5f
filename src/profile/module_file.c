#include "profile/module_file.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/readable.h"
#include "profile/elf_image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_NOTES_BYTES = 4096 };

static struct file_version version_at(int descriptor, const char *path)
{
    struct stat status = {0};
    OS_CALL(SYS_newfstatat, descriptor, path, &status, AT_EMPTY_PATH);
    return (struct file_version){
        .inode = status.st_ino,
        .bytes = status.st_size,
        .modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec,
    };
}

struct file_version module_file_version(const struct module *module)
{
    return version_at(AT_FDCWD, module->path);
}

size_t module_file_read(const struct module_file *file, uint64_t offset, void *data, size_t bytes)
{
    if (!file->in_memory) {
        long length = OS_CALL(SYS_pread64, file->descriptor, data, bytes, offset);
        return length > 0 ? (size_t)length : 0;
    }
    /* Section headers follow the loaded segment, within the pages that the kernel maps. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->in_memory->header;
    size_t image_bytes = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    bytes = offset < image_bytes ? size_min(bytes, image_bytes - offset) : 0;
    uintptr_t start = file->in_memory->header + offset;
    if (!bytes || !readable_check(&(struct readable_range){0}, start, bytes))
        return 0;
    memcpy(data, (const void *)start, bytes);
    return bytes;
}

static bool has_build_id_of(const struct module_file *file, const struct module *module)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        Elf64_Phdr segment = {0};
        module_file_read(file, file->header.e_phoff + i * sizeof segment, &segment, sizeof segment);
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

static bool read_header(struct module_file *file)
{
    return module_file_read(file, 0, &file->header, sizeof file->header) == sizeof file->header &&
           elf_header_is_valid(&file->header);
}

static bool is_file_of(const struct module_file *file, const struct module *module)
{
    if (module->build_id_bytes)
        return has_build_id_of(file, module);
    struct file_version version = version_at(file->descriptor, "");
    return memcmp(&version, &module->version, sizeof version) == 0;
}

static int open_path(struct module_file *file, const struct module *module, const char *path)
{
    /* Whatever has taken the file's place, even a pipe, must not block. */
    *file = (struct module_file){.descriptor = descriptor_open(path, O_RDONLY | O_NONBLOCK)};
    if (file->descriptor < 0)
        return -file->descriptor;
    if (read_header(file) && is_file_of(file, module))
        return 0;
    module_file_close(file);
    return ESTALE;
}

int module_file_open(struct module_file *file, const struct module *module)
{
    if (module->is_vdso) {
        *file = (struct module_file){.descriptor = -1, .in_memory = module};
        return read_header(file) ? 0 : ENOEXEC;
    }
    int error = open_path(file, module, module->path);
    if (error && module->is_program && open_path(file, module, OWN_PROGRAM_LINK) == 0)
        return 0;
    return error;
}

void module_file_close(struct module_file *file)
{
    if (!file->in_memory)
        descriptor_close(file->descriptor);
}
