#include "process/files/spool.h"

#include "base/numbers.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/wait.h"
#include "base/sort.h"
#include "base/spool_format.h"
#include "base/tool_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* A process that was stopped while it held the lock must not hang its siblings. */
enum { LOCK_WAIT_MS = 2000, FIRST_SERIAL = 2 };

bool spool_path(char path[PATH_MAX], const struct family_name *name)
{
    if (!name_make_stem(path, name->pattern, (struct name_tag){0}, name->run_start_ns))
        return false;
    /* A CPU profile and a heap prefix may have one name. */
    snprintf(path + strlen(path), NAME_SPARE_BYTES, "%s" SPOOL_SUFFIX,
             name->numbering == NUMBERING_HEAP ? HEAP_SUFFIX : CPU_SUFFIX);
    return true;
}

/* The name is easy to guess, so in a shared folder another user may have put something there. */
static int open_own(const struct family_name *name, int flags, struct file_status *status)
{
    char path[PATH_MAX];
    if (!spool_path(path, name))
        return -ENAMETOOLONG;
    int spool = descriptor_open(path, flags | O_NOFOLLOW | O_NONBLOCK);
    if (spool < 0 ||
        (file_status_of(spool, status) == 0 && status->type == S_IFREG && file_may_be_ours(status)))
        return spool;
    descriptor_close(spool);
    return -EPERM;
}

int spool_open(const struct family_name *name)
{
    enum { TRIES = 10 };
    for (int tries = 0; tries < TRIES; tries++) {
        struct file_status status;
        int spool = open_own(name, O_RDWR | O_CREAT, &status);
        /* The shared lock says that it is in use, unless spool_remove_if_empty was first. */
        if (spool < 0 || (file_lock(spool, true) != -EWOULDBLOCK &&
                          file_status_of(spool, &status) == 0 && status.links))
            return spool;
        descriptor_close(spool);
        os_sleep_ns(NS_PER_MS);
    }
    return -EBUSY;
}

void spool_remove_if_empty(const struct family_name *name)
{
    char path[PATH_MAX];
    struct file_status status;
    int spool = open_own(name, O_RDWR, &status);
    if (spool < 0)
        return;
    if (file_lock(spool, false) == 0 && file_seek_end(spool) == 0 && spool_path(path, name))
        file_remove(path);
    descriptor_close(spool);
}

struct record {
    struct spool_place place;
    int64_t written_ns;
    int pid;
    enum stamp_state state;
};

static void list_records(int spool, struct own_array *records)
{
    int64_t end = file_seek_end(spool);
    for (int64_t offset = 0; (offset = file_seek_data(spool, offset)) >= 0 && offset < end;) {
        struct spool_header header = {0};
        offset = spool_round_up(offset);
        file_read_at(spool, (uint64_t)offset, &header, sizeof header);
        if (!spool_header_is_valid(&header, end - offset)) {
            offset += SPOOL_BLOCK_BYTES;
            continue;
        }
        struct record record = {{offset, spool_record_bytes(header.file_bytes)},
                                header.written_ns,
                                header.pid,
                                (enum stamp_state)header.state};
        own_array_append(records, &record, sizeof record);
        offset += record.place.bytes;
    }
}

bool spool_has_crash(const struct family_name *name)
{
    struct file_status status;
    int spool = open_own(name, O_RDONLY, &status);
    if (spool < 0)
        return false;
    struct own_array list = {0};
    list_records(spool, &list);
    descriptor_close(spool);
    bool has_crash = false;
    for (size_t i = 0; i < list.bytes / sizeof(struct record); i++)
        has_crash |= ((struct record *)list.data)[i].state != STAMP_ENDED;
    own_array_free(&list);
    return has_crash;
}

int spool_lock(int spool)
{
    int error = file_lock_for_process(spool, true);
    for (int ms = 0; ms < LOCK_WAIT_MS && (error == -EAGAIN || error == -EACCES); ms++) {
        os_sleep_ns(NS_PER_MS);
        error = file_lock_for_process(spool, true);
    }
    return error;
}

void spool_unlock(int spool)
{
    file_lock_for_process(spool, false);
}

unsigned spool_serial(int spool)
{
    enum { SERIAL_LIMIT = 900000000 }; /* a name has room for nine digits */
    return FIRST_SERIAL +
           (unsigned)(spool_round_up(file_seek_end(spool)) / SPOOL_BLOCK_BYTES % SERIAL_LIMIT);
}

static int write_at(int spool, int64_t offset, const void *data, size_t bytes)
{
    int64_t reached = file_seek(spool, offset);
    return reached < 0 ? (int)reached : descriptor_write(spool, data, bytes);
}

/* Not every file system makes holes, so the header goes first. */
static void clear(int spool, struct spool_place place)
{
    static const char no_magic[sizeof SPOOL_MAGIC];
    if (place.bytes && write_at(spool, place.offset, no_magic, sizeof no_magic) == 0)
        file_make_hole(spool, place.offset, place.bytes);
}

/* A checkpoint gets room to grow. */
static int reserve(int spool, struct spool_place *place, int64_t file_bytes, bool is_last)
{
    if (spool_record_bytes(file_bytes) <= place->bytes)
        return 0;
    struct spool_place fresh = {spool_round_up(file_seek_end(spool)),
                                spool_record_bytes(is_last ? file_bytes : 2 * file_bytes)};
    int error = write_at(spool, fresh.offset + fresh.bytes - 1, "", 1);
    if (!error)
        *place = fresh;
    return error;
}

int spool_store(int spool, struct spool_places *places, int file, const char *name,
                enum stamp_state state)
{
    struct spool_header header = {
        SPOOL_MAGIC, file_seek_end(file), os_clock_ns(CLOCK_REALTIME), os_process_id(), state, ""};
    if (!memccpy(header.name, name, '\0', sizeof header.name))
        return -ENAMETOOLONG;
    int error = reserve(spool, &places->spare, header.file_bytes, state != STAMP_RUNNING);
    error = error ?: file_copy_to(file, spool, places->spare.offset + (int64_t)sizeof header);
    error = error ?: write_at(spool, places->spare.offset, &header, sizeof header);
    if (error)
        return error;
    clear(spool, places->used);
    *places = (struct spool_places){.used = places->spare, .spare = places->used};
    return 0;
}

void spool_remove(int spool, const struct spool_places *places)
{
    clear(spool, places->used);
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return COMPARE(b->written_ns, a->written_ns);
}

void spool_remove_surplus(int spool, size_t kept)
{
    struct own_array list = {0};
    list_records(spool, &list);
    struct record *records = (struct record *)list.data;
    size_t count = list.bytes / sizeof *records, ended = 0, crashed = 0;
    sort_in_place(records, count, sizeof *records, compare_newest_first);
    for (size_t i = 0; i < count; i++) {
        bool is_live = records[i].state == STAMP_RUNNING && os_process_exists(records[i].pid);
        if (!is_live && ++*(records[i].state == STAMP_ENDED ? &ended : &crashed) > kept)
            clear(spool, records[i].place);
    }
    own_array_free(&list);
}
