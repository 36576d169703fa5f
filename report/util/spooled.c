#include "report/util/spooled.h"

#include "base/spool_format.h"
#include "report/util/key_table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct key_table paths, strings;
static ARRAY(struct spooled_file) files; /* By the number of their path. */

static bool read_header(int spool, int64_t offset, struct spool_header *header)
{
    struct stat status;
    return pread(spool, header, sizeof *header, offset) == sizeof *header &&
           fstat(spool, &status) == 0 && spool_header_is_valid(header, status.st_size - offset);
}

/* A writer that was killed between two steps leaves both its checkpoints. */
static void add_file(struct spooled_file file)
{
    char *path = checked_format("%s%s", file.folder, file.name);
    uint32_t index = key_table_add(&paths, path, strlen(path));
    free(path);
    if (index == files.count)
        ARRAY_PUSH(&files, file);
    else if (file.written_ns >= files.items[index].written_ns)
        files.items[index] = file;
}

static int open_spool(const char *folder, const char *name)
{
    char *path = checked_format("%s%s", folder, name);
    int spool = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    free(path);
    return spool;
}

bool spooled_add(const char *folder, const char *spool_name, spooled_visitor *visit, void *context)
{
    int spool = open_spool(folder, spool_name);
    if (spool < 0)
        return false;
    for (int64_t at = 0, data; (data = lseek(spool, at, SEEK_DATA)) >= at;) {
        struct spool_header header;
        at = spool_round_up(data);
        if (!read_header(spool, at, &header)) {
            at += SPOOL_BLOCK_BYTES;
            continue;
        }
        add_file((struct spooled_file){
            key_table_intern(&strings, folder), key_table_intern(&strings, spool_name),
            key_table_intern(&strings, header.name), at, header.written_ns});
        if (visit)
            visit(header.name, context);
        at += spool_record_bytes(header.file_bytes);
    }
    close(spool);
    return true;
}

const struct spooled_file *spooled_find(const char *path)
{
    uint32_t index = key_table_find(&paths, path, strlen(path));
    return index == NO_INDEX ? NULL : &files.items[index];
}

static bool is_still_there(int spool, const struct spooled_file *file, struct spool_header *header)
{
    return read_header(spool, file->offset, header) && header->written_ns == file->written_ns;
}

static void *read_file(const struct spooled_file *file, size_t most_bytes, size_t *bytes)
{
    int spool = open_spool(file->folder, file->spool_name);
    struct spool_header header;
    void *data = NULL;
    if (is_still_there(spool, file, &header) && (size_t)header.file_bytes <= most_bytes) {
        *bytes = (size_t)header.file_bytes;
        data = checked_calloc(*bytes, 1);
        if (pread(spool, data, *bytes, file->offset + (int64_t)sizeof header) != (ssize_t)*bytes ||
            !is_still_there(spool, file, &header)) {
            free(data);
            data = NULL;
        }
    }
    if (spool >= 0)
        close(spool);
    return data;
}

void *spooled_read(const char *path, size_t most_bytes, size_t *bytes)
{
    /* A running process moves its checkpoint each time that it writes one. */
    enum { TRIES = 3 };
    for (int tries = 0; tries < TRIES && spooled_find(path); tries++) {
        struct spooled_file file = *spooled_find(path);
        void *data = read_file(&file, most_bytes, bytes);
        if (data)
            return data;
        spooled_add(file.folder, file.spool_name, NULL, NULL);
    }
    return NULL;
}
