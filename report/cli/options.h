/* What the command line asks for. */
#pragma once

#include "report/symbolize/name.h"
#include "report/util/error.h"
#include "report/util/memory.h"
#include "report/util/moment.h"
#include "report/util/pattern.h"
#include "report/util/quantity.h"

enum format {
    FORMAT_TEXT,
    FORMAT_WASTE,
    FORMAT_RESIDENT,
    FORMAT_TREE,
    FORMAT_PEEK,
    FORMAT_TRACES,
    FORMAT_LIST,
    FORMAT_TAGS,
    FORMAT_COMMENTS,
    FORMAT_RAW,
    FORMAT_COLLAPSED,
    FORMAT_CALLGRIND,
    FORMAT_PROTO,
    FORMAT_HTML,
    FORMAT_DOT,
    FORMAT_SVG,
    FORMAT_PDF,
    FORMAT_PS,
    FORMAT_PNG,
    FORMAT_GIF,
};

enum granularity { BY_FUNCTION, BY_FILE_AND_FUNCTION, BY_FILE, BY_LINE, BY_ADDRESS };

enum python_view {
    PYTHON_VIEW_MIXED, /* All frames but the interpreter's. */
    PYTHON_VIEW_ALL,
    PYTHON_VIEW_ONLY,
    PYTHON_VIEW_OWN,
};

typedef ARRAY(const char *) word_list;

struct filters {
    struct pattern focus, ignore, hide, show, show_from, prune_from;
    struct label_pattern tag_focus, tag_ignore;
    bool charge_callers, no_inlines;
    bool tidies; /* Frames that tell the reader nothing go: not in exports or --all_frames. */
    bool keeps_wrappers; /* Even if it tidies. */
    bool skips_files;    /* Patterns do not match source files. */
};

/* The most growth that passes, as a share of the base or an amount. With no base, a budget. */
struct threshold {
    const char *text; /* NULL if there is none. */
    double amount;
    bool is_percent;
    const struct unit *unit; /* NULL for a bare number. */
};

enum { NODE_COUNT_UNSET = -1 };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered by topic. */
struct options {
    bool help, version;
    word_list arguments, base, diff_base;
    bool children;
    struct time_span window;
    int64_t older_than_ns; /* 0 if not given. */

    enum format format;
    struct pattern subject; /* Of --peek or --list. */
    const char *output;
    bool leaks, growth, stacks;
    bool embed_source;

    const char *sample_index;
    const struct unit *unit;
    enum granularity granularity;
    struct filters filters;
    bool all_frames;
    enum python_view python_view;

    bool by_cum, relative_percentages, trim, keep_flat_nodes;
    long node_count, max_degree;
    double node_fraction, edge_fraction;

    bool normalize, drop_negative;
    struct threshold threshold;

    bool symbolize, force_symbolize;
    enum name_style name_style;
    const char *search_path, *build_id, *source_path, *trim_path;
};
