/* The roots of a holders graph: the scan's, with each stack cut into its frames, in the order in
 * which they get to claim blocks. Only during a survey, on a side stack. */
#pragma once

#include "heapdump/holders/stream.h"
#include "heapdump/scan/roots.h"
#include "sampler/python/reader.h"

/* The program's variables say more about a block than a library's, and those more than a word in
 * some mapping. A frame often only borrows. Python's interpreter counts as a library. */
enum root_rank {
    RANK_PROGRAM,
    RANK_PYTHON_GLOBALS,
    RANK_PYTHON_LOCALS,
    RANK_LIBRARIES,
    RANK_MAPPINGS,
    RANK_FRAMES,
    RANK_REST,
    RANK_COUNT,
};

enum root_place {
    PLACE_PROGRAM,
    PLACE_OWN,   /* known to be readable, so the map need not know of it */
    PLACE_WORDS, /* the range counts from the start of the list's `words` */
    PLACE_BLOCK, /* the root holds the block at its start, which is not to be read */
};

struct listed_root {
    enum root_rank rank;
    struct address_range range;
    enum root_place place;
};

struct root_list {
    struct own_array roots; /* of struct listed_root, by the number of their records */
    struct own_array words;
};

/* Writes the records of modules, threads and roots. False when out of memory. If Python is loaded,
 * the reader gets its interpreter. */
bool root_list_make(struct root_list *list, const struct root_sources *sources,
                    struct holders_stream *stream, struct python_reader *python);
void root_list_free(struct root_list *list);
