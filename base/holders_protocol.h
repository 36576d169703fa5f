/* The pointer graph that the library hands to the `hprof` program, which names and folds it.
 *
 * It is HOLDERS_MAGIC and then records: a kind, and the fields that are listed with it. Numbers are
 * protobuf's varints, and a text is its length and its bytes. Blocks are numbered from 0 as they
 * appear, so that a reader passes over its tables in order. The graph holds addresses and sizes,
 * but nothing of a block's contents except the names of Python's variables. */
#pragma once

#define HOLDERS_MAGIC "hprof graph 4\n"

/* The library runs the program with this option, to turn a graph into a profile. Standard input
 * has the two paths, each ended by a zero. The answer is that of frame_protocol.h, with no frames.
 */
#define HOLDERS_CONVERT_OPTION "--convert-holders"
#define HOLDERS_GRAPH_SUFFIX ".graph"
/* After the heap profiler's prefix. */
#define HOLDERS_EXIT_SUFFIX ".exit.holders"
#define HOLDERS_PEAK_SUFFIX ".peak.holders"

enum holders_record {
    HOLDERS_END,
    HOLDERS_PROCESS, /* process ID, time in ns, block limit, command, reason; comes first */
    HOLDERS_MODULE,  /* is the program, bias, start, end, path, build ID */
    HOLDERS_THREAD,  /* thread pointer */
    HOLDERS_ROOT,    /* holders_root, start, pc, sp, CFA, frame pointer, name; numbered from 0 */
    HOLDERS_CLASS,   /* address of the vtable, mangled name; numbered from 1 */
    /* Stack ID, count, addresses from the innermost; Python's function (or none), file and line. */
    HOLDERS_SITE,
    /* These two say whose pointers follow. */
    HOLDERS_FROM_ROOT,  /* number */
    HOLDERS_FROM_BLOCK, /* number, less that of the last such record, modulo 2^32 */
    /* Each block has exactly one first pointer, which comes before it holds anything itself. */
    HOLDERS_FIRST,   /* offset in the holder, offset in the block, size, class, stack ID */
    HOLDERS_FURTHER, /* offset in the holder, the block's number */
};

/* Added to an offset in a block whose first pointer looks like a vector's or a deque's, if the
 * offset lies in what would be its spare capacity. */
enum { HOLDERS_OFFSET_IS_SPARE = 1 };

enum holders_root {
    HOLDERS_ROOT_DATA, /* of a module, or any other mapping */
    HOLDERS_ROOT_FRAME,
    HOLDERS_ROOT_FRAME_REGISTERS, /* a word for each, by DWARF number */
    HOLDERS_ROOT_STACK,           /* a part that could not be unwound */
    HOLDERS_ROOT_THREAD_DATA,
    HOLDERS_ROOT_REGISTERS,
    HOLDERS_ROOT_OUTSIDE,
    HOLDERS_ROOT_NAMED, /* a variable of Python; no other kind has a name */
    HOLDERS_ROOT_NONE,  /* stands in for the unreachable blocks */
    HOLDERS_ROOT_KINDS,
};

enum { HOLDERS_MAX_SITE_FRAMES = 16, HOLDERS_SITE_LIMIT = 1 << 22 };
