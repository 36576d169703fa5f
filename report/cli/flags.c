#include "report/cli/flags.h"

#include "base/compiler.h"

#include <stdlib.h>

#define HEADING(title)                        \
    {                                         \
        .kind = FLAG_HEADING, .help = (title) \
    }
#define FIELD(kind, name, value_name, field, help)                              \
    {                                                                           \
        name, value_name, help, kind, .offset = offsetof(struct options, field) \
    }
#define SWITCH(name, field, help) FIELD(FLAG_SWITCH, name, NULL, field, help)
#define FILTER(name, help) FIELD(FLAG_PATTERN, #name, "REGEX", filters.name, help)
#define CHOICE(name, field, choice, help)                                                \
    {                                                                                    \
        name, NULL, help, FLAG_CHOICE, choice, .offset = offsetof(struct options, field) \
    }
#define FORMAT(name, value_name, format, help)                  \
    {                                                           \
        name, value_name, help, FLAG_FORMAT, .choice = (format) \
    }
#define ALIAS(name, meaning, help)                       \
    {                                                    \
        name, NULL, help, FLAG_ALIAS, .means = (meaning) \
    }
#define IGNORED(name, value_name)              \
    {                                          \
        name, value_name, .kind = FLAG_IGNORED \
    }
#define REFUSED(name, advice)                    \
    {                                            \
        name, NULL, advice, .kind = FLAG_REFUSED \
    }

#define NO_VIEWER "hprof starts no viewer or server; write a page with --html --output=FILE"
#define NO_NETWORK "hprof never uses the network; download the profile and pass the file"
#define NO_ASSEMBLY "use --list=REGEX for source lines, or --addresses with objdump"

const struct flag flags[] = {
    HEADING("Reports"),
    FORMAT("text", NULL, FORMAT_TEXT, "A table of functions, largest first (the default)"),
    ALIAS("top", "text", "The same as --text"),
    SWITCH("leaks", leaks, "The leaks in an exit dump, with their stacks"),
    SWITCH("growth", growth, "The stacks that keep growing over a prefix's dumps"),
    FORMAT("waste", NULL, FORMAT_WASTE, "Temporary blocks, lifetimes, sizes and regrowth by site"),
    FORMAT("resident", NULL, FORMAT_RESIDENT, "What resident memory is, and which sites pin it"),
    FORMAT("tree", NULL, FORMAT_TREE, "Each function with its callers and callees"),
    FORMAT("peek", "REGEX", FORMAT_PEEK, "The same, for matching functions"),
    FORMAT("traces", NULL, FORMAT_TRACES, "Every stack with its value"),
    SWITCH("stacks", stacks, "Every stack, after the table of --text"),
    FORMAT("list", "REGEX", FORMAT_LIST, "The source of matching functions, line by line"),
    FORMAT("tags", NULL, FORMAT_TAGS, "Totals by label, such as the thread's name"),
    FORMAT("comments", NULL, FORMAT_COMMENTS, "The profile's comments"),
    FORMAT("raw", NULL, FORMAT_RAW, "The whole profile as text"),
    FORMAT("html", NULL, FORMAT_HTML, "One self-contained page with a flame graph"),
    SWITCH("embed_source", embed_source, "Put the sampled lines of source into that page"),
    FORMAT("collapsed", NULL, FORMAT_COLLAPSED, "Folded stacks, for flame graph tools"),
    FORMAT("callgrind", NULL, FORMAT_CALLGRIND, "For KCachegrind and callgrind_annotate"),
    FORMAT("proto", NULL, FORMAT_PROTO, "A symbolized profile that needs no binary"),
    FORMAT("dot", NULL, FORMAT_DOT, "The call graph in Graphviz's language"),
    FORMAT("svg", NULL, FORMAT_SVG, "The call graph as SVG, drawn by Graphviz"),
    FORMAT("pdf", NULL, FORMAT_PDF, "The same as PDF"),
    FORMAT("ps", NULL, FORMAT_PS, "The same as PostScript"),
    FORMAT("png", NULL, FORMAT_PNG, "The same as PNG"),
    FORMAT("gif", NULL, FORMAT_GIF, "The same as GIF"),
    FIELD(FLAG_TEXT, "output", "FILE", output, "Write to FILE instead of standard output"),

    HEADING("Values"),
    FIELD(FLAG_TEXT, "sample_index", "TYPE", sample_index, "The sample type, by name or number"),
    ALIAS("inuse_space", "sample_index=inuse_space", "Bytes in use"),
    ALIAS("inuse_objects", "sample_index=inuse_objects", "Blocks in use"),
    ALIAS("alloc_space", "sample_index=alloc_space", "Bytes ever allocated"),
    ALIAS("alloc_objects", "sample_index=alloc_objects", "Blocks ever allocated"),
    ALIAS("peak_space", "sample_index=peak_space", "Bytes in use at the heap's peak"),
    ALIAS("leaked_space", "sample_index=leaked_space", "Bytes leaked"),
    ALIAS("leaked_objects", "sample_index=leaked_objects", "Blocks leaked"),
    ALIAS("temporary_objects", "sample_index=temporary_objects",
          "Blocks freed before their thread allocated another"),
    ALIAS("pinned_space", "sample_index=pinned_space",
          "Free memory that live blocks keep resident"),
    FIELD(FLAG_DURATION, "older_than", "AGE", older_than_ns,
          "Only blocks in use for that long: 30s, 10m, 1h"),
    ALIAS("contentions", "sample_index=contentions", NULL),
    ALIAS("total_delay", "sample_index=delay", NULL),
    FIELD(FLAG_UNIT, "unit", "UNIT", unit, "One unit for all values: B, kB, MB, GB, ns, us, ms, s"),
    ALIAS("show_bytes", "unit=B", "The same as --unit=B"),
    SWITCH("children", children, "Add the files that the run's child processes wrote"),
    FIELD(FLAG_MOMENT, "since", "TIME", window.since_ns,
          "Only intervals from then on: 10m, 14:05, 2031-05-17"),
    FIELD(FLAG_MOMENT, "until", "TIME", window.until_ns, "Only intervals up to then"),

    HEADING("Rows"),
    CHOICE("functions", granularity, BY_FUNCTION, "One row for each function (the default)"),
    CHOICE("filefunctions", granularity, BY_FILE_AND_FUNCTION, "For each function and file"),
    CHOICE("files", granularity, BY_FILE, "For each source file"),
    CHOICE("lines", granularity, BY_LINE, "For each source line"),
    CHOICE("addresses", granularity, BY_ADDRESS, "For each address"),
    ALIAS("show_addresses", "addresses", NULL),
    SWITCH("noinlines", filters.no_inlines, "Charge inlined code to the function that holds it"),
    SWITCH("cum", by_cum, "Sort by cumulative value"),
    ALIAS("flat", "cum=false", "Sort by own value (the default)"),
    FIELD(FLAG_COUNT, "nodecount", "N", node_count, "Show at most N rows (80 in graphs; 0: all)"),
    FIELD(FLAG_FRACTION, "nodefraction", "F", node_fraction,
          "Drop rows below this share of the total (0.005)"),
    FIELD(FLAG_FRACTION, "edgefraction", "F", edge_fraction, "Drop calls below this share (0.001)"),
    FIELD(FLAG_COUNT, "maxdegree", "N", max_degree, "Draw at most N calls into each function"),
    SWITCH("heapcheck", keep_flat_nodes, "Keep small rows if they have a value of their own"),
    SWITCH("trim", trim, "With --trim=false, drop nothing"),

    HEADING("Filters"),
    FILTER(focus, "Keep stacks with a matching function, file or library"),
    FILTER(ignore, "Drop stacks with a match"),
    FILTER(hide, "Remove matching frames from stacks"),
    FILTER(show, "Remove all other frames"),
    FILTER(show_from, "Start stacks at their outermost match"),
    FILTER(prune_from, "End stacks at their innermost match"),
    FIELD(FLAG_TAG_PATTERN, "tagfocus", "[KEY=]REGEX", filters.tag_focus,
          "Keep samples with a matching label, or a number in a range: 1kb:4kb"),
    FIELD(FLAG_TAG_PATTERN, "tagignore", "[KEY=]REGEX", filters.tag_ignore,
          "Drop samples with a matching label"),
    SWITCH("all_frames", all_frames,
           "Keep allocation wrappers, start-up frames and Python's interpreter"),
    CHOICE("python", python_view, PYTHON_VIEW_ONLY,
           "Charge native code to the Python that called it"),
    CHOICE("own_python", python_view, PYTHON_VIEW_OWN, "The same for installed Python modules too"),
    SWITCH("charge_callers", filters.charge_callers,
           "Charge allocation wrappers to their callers in exports and CPU profiles too"),
    SWITCH("relative_percentages", relative_percentages, "Take percentages of what filters leave"),

    HEADING("Comparing"),
    FIELD(FLAG_WORDS, "base", "PROFILE", base, "Subtract PROFILE, by name"),
    FIELD(FLAG_WORDS, "diff_base", "PROFILE", diff_base, "Show before, after and change"),
    SWITCH("normalize", normalize, "First scale the profile to the base's total"),
    SWITCH("drop_negative", drop_negative, "Drop what shrank"),
    FIELD(FLAG_THRESHOLD, "threshold", "AMOUNT", threshold,
          "Exit with 1 unless growth, or with no base the total, is within 5%, 10MB, 200ms"),

    HEADING("Names and sources"),
    FIELD(FLAG_TEXT, "lib_prefix", "DIRS", search_path,
          "Folders or sysroots with binaries and debug files"),
    FIELD(FLAG_TEXT, "buildid", "HEX", build_id, "The program's build ID, if the profile lacks it"),
    FIELD(FLAG_SYMBOLIZE, "symbolize", "MODE", symbolize,
          "none, local, force, or demangle=none|templates|full"),
    ALIAS("no_strip_temp", "symbolize=demangle=templates", "Keep C++ template arguments"),
    FIELD(FLAG_TEXT, "source_path", "DIRS", source_path, "Where to look for source files"),
    FIELD(FLAG_TEXT, "trim_path", "DIRS", trim_path, "Prefixes to remove from source paths"),

    HEADING("Other"),
    SWITCH("help", help, "Print this"),
    ALIAS("h", "help", NULL),
    SWITCH("version", version, "Print the version"),

    IGNORED("tools", "DIRS"),
    IGNORED("compact_labels", NULL),
    IGNORED("no_auto_signal_frm", NULL),
    REFUSED("web", NO_VIEWER),
    REFUSED("weblist", "use --list=REGEX"),
    REFUSED("http", NO_VIEWER),
    REFUSED("no_browser", NO_VIEWER),
    REFUSED("gv", NO_VIEWER),
    REFUSED("evince", NO_VIEWER),
    REFUSED("eog", NO_VIEWER),
    REFUSED("kcachegrind", "write a file for it with --callgrind --output=FILE"),
    REFUSED("interactive", "pass a report flag such as --text, or explore the page of --html"),
    REFUSED("seconds", NO_NETWORK),
    REFUSED("timeout", NO_NETWORK),
    REFUSED("disasm", NO_ASSEMBLY),
    REFUSED("intel_syntax", NO_ASSEMBLY),
    REFUSED("symbols", "use addr2line to name bare addresses"),
    REFUSED("call_tree", "the flame graph of --html keeps each call path apart"),
    REFUSED("add_lib", "pass the library's folder to --lib_prefix"),
    REFUSED("topproto", "use --proto"),
    REFUSED("mean", "report the total and the count separately, with --sample_index"),
    REFUSED("mean_delay", "use --total_delay and --contentions"),
    REFUSED("divide_by", "use --unit, or --normalize in a comparison"),
    REFUSED("tagroot", "use --tags and --tagfocus"),
    REFUSED("tagleaf", "use --tags and --tagfocus"),
    REFUSED("tagshow", "use --tags and --tagfocus"),
    REFUSED("taghide", "use --tags and --tagignore"),
};

const size_t flag_count = COUNT_OF(flags);

static const char usage[] =
    "Usage: hprof [FLAGS] [PROGRAM] PROFILE...   report on CPU and heap profiles\n"
    "       hprof run [FLAGS] -- COMMAND...      run a command under both profilers\n"
    "       hprof dump PID                       make a running process write its profiles\n"
    "       hprof start [FLAGS] PID              start the profilers in a running process\n"
    "       hprof stop PID                       write their files and stop them\n"
    "       hprof holders PID                    show which variables hold a process's heap\n"
    "       hprof trim PID                       make a process give its free memory back\n"
    "       hprof export FLAGS PROFILE...        prepare intervals for Pyroscope or Parca\n"
    "\n"
    "A PROFILE is a file, or a HEAPPROFILE prefix, which means its newest dump.\n"
    "Flags take one dash or two.\n";

void flags_print_help(FILE *out)
{
    fputs(usage, out);
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        if (flag->kind == FLAG_HEADING) {
            fprintf(out, "\n%s:\n", flag->help);
        } else if (flag->help && flag->kind != FLAG_REFUSED) {
            char *spelling = flag->value_name
                                 ? checked_format("%s=%s", flag->name, flag->value_name)
                                 : checked_strdup(flag->name);
            fprintf(out, "  --%-22s %s\n", spelling, flag->help);
            free(spelling);
        }
    }
}
