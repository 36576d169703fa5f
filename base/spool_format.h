/* A spool holds the profiles of processes that may not create files in their folder. It is a row of
 * records, each of which begins at a multiple of SPOOL_BLOCK_BYTES and stands for one file. What
 * lies between them is a hole, or was never finished. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SPOOL_SUFFIX ".spool"
#define SPOOL_MAGIC "hprof spool 1\n"

enum { SPOOL_BLOCK_BYTES = 4096 };

/* The file's bytes follow it. Numbers are in the machine's order. */
struct spool_header {
    char magic[16];
    int64_t file_bytes;
    int64_t written_ns;
    int32_t pid;
    int32_t state; /* as in the file's stamp */
    char name[NAME_MAX + 1];
};

/* `room_bytes` is what the spool has from the header's start on. */
static inline bool spool_header_is_valid(const struct spool_header *header, int64_t room_bytes)
{
    return !memcmp(header->magic, SPOOL_MAGIC, sizeof SPOOL_MAGIC) && header->file_bytes > 0 &&
           header->file_bytes <= room_bytes - (int64_t)sizeof *header && header->name[0] &&
           memchr(header->name, '\0', sizeof header->name) && !strchr(header->name, '/');
}

static inline int64_t spool_round_up(int64_t bytes)
{
    return (bytes + SPOOL_BLOCK_BYTES - 1) / SPOOL_BLOCK_BYTES * SPOOL_BLOCK_BYTES;
}

static inline int64_t spool_record_bytes(int64_t file_bytes)
{
    return spool_round_up((int64_t)sizeof(struct spool_header) + file_bytes);
}
