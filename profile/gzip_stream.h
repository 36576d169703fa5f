/* Compresses bytes to a descriptor, through zlib but in own memory.
 * All but gzip_stream_load is safe in signal handlers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gzip_stream;

enum { GZIP_COMMENT_BYTES = 96 }; /* a longer one is cut */

/* Loads zlib. Returns NULL, or why it failed. */
const char *gzip_stream_load(void);

/* The comment goes into the gzip header, and must last until the stream is closed. NULL when out
 * of memory. Unless zlib is loaded, the file is valid but not compressed. Nor is one of under 32
 * KiB, where setting zlib up costs more than all else, or the first megabyte of a hasty one, which
 * halves the cost of a file that will soon be replaced. */
struct gzip_stream *gzip_stream_open(int descriptor, const char *comment, bool is_hasty);
void gzip_stream_write(struct gzip_stream *stream, const void *data, size_t bytes);

/* Ends and frees the stream. Returns 0, or the errno of the first failure. */
int gzip_stream_close(struct gzip_stream *stream);

/* Lengthens a finished file to at least this size, with empty members. Returns 0 or -errno. */
int gzip_stream_pad_file(int descriptor, int64_t bytes);
