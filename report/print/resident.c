/* --resident: what resident memory consists of, then the sites whose blocks pin free memory. */
#include "report/print/print.h"

enum { NAME_WIDTH = 18 };

static const struct {
    const char *name, *remedy;
} parts[RSS_PARTS] = {
    {"live blocks", "what is in use, less its pages that were never touched"},
    {"slack in blocks", "sizes are rounded up"},
    {"free, trimmable", "hprof trim PID or malloc_trim gives it back"},
    {"free, pinned", "shares its pages with live blocks; see below"},
    {"thread stacks", ""},
    {"own mappings", "and global data; HEAP_PROFILE_MMAP=1 shows where from"},
    {"files", "code, mapped files and shared memory"},
    {"hprof's tables", ""},
};

bool print_resident(FILE *out, const struct report *report, struct error *error)
{
    const struct subject *subject = report->subjects.items;
    int64_t bytes[RSS_PARTS], total = 0;
    if (!profile_number_fact(subject->now.source->profile, "rss", bytes, RSS_PARTS))
        return FAIL(error, "%s: does not split resident memory, which needs /proc",
                    subject->now.source->path);
    for (size_t part = 0; part < RSS_PARTS; part++)
        total = value_add(total, bytes[part]);
    const struct unit *unit = unit_find("bytes"), *shown = report->options->unit;
    fprintf(out, "%10s %7s  resident%s\n", quantity_text(total, unit, shown).text,
            percent_text(total, total).text,
            subject->now.source->file_count > 1 ? ", in the largest process that recorded its parts"
                                                : "");
    for (size_t part = 0; part < RSS_PARTS; part++)
        fprintf(out, "%10s %7s  %-*s%s\n", quantity_text(bytes[part], unit, shown).text,
                percent_text(bytes[part], total).text, *parts[part].remedy ? NAME_WIDTH : 0,
                parts[part].name, parts[part].remedy);
    fputs("\nPinned memory, by the sites of the blocks that keep it:\n", out);
    return (report->options->diff_base.count ? print_difference : print_table)(out, report, error);
}
