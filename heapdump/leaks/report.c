#include "heapdump/leaks/report.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/settings.h"
#include "heapdump/leaks/groups.h"
#include "heapdump/leaks/inherited.h"
#include "heapdump/leaks/mode.h"
#include "heapdump/resident.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AMOUNT "%" PRIu64 " bytes in %" PRIu64 " blocks"
enum {
    LINE_BYTES = 4096,
    MAX_COMMAND_BYTES = 500,
    MAX_FRAMES_SHOWN = 64,
    MAX_CALLERS_SHOWN = 3, /* stacks of sampled blocks, under their site */
    MAX_CALLER_FRAMES_SHOWN = 12,
    MAX_ADDRESSES_SHOWN = 100,
    DELETE_CHARACTER = 0x7f,
};

struct report {
    struct own_array text;
    const struct leak_frames *frames;
    bool may_allocate;
    bool is_in_callers; /* these frames are of some blocks only, and get no numbers */
};

static void flush(struct report *report)
{
    message_write(report->text.data, report->text.bytes);
    own_array_free(&report->text);
}

/* Names and paths stay text: they cannot forge a line or steer the terminal. */
__attribute__((format(printf, 2, 3))) static void add_line(struct report *report,
                                                           const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    size_t length = size_min(vsnprintf(line, sizeof line, format, arguments), sizeof line - 1);
    va_end(arguments);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)line[i] < ' ' || line[i] == DELETE_CHARACTER)
            line[i] = '?';
    }
    line[length++] = '\n';
    if (!own_array_append(&report->text, line, length)) {
        flush(report);
        message_write(line, length);
    }
}

static void add_blank_line(struct report *report)
{
    add_line(report, "%s", "");
}

struct label {
    char text[sizeof "#18446744073709551615"];
};

static struct label label_of(const struct report *report, size_t number)
{
    struct label label = {"from"};
    if (!report->is_in_callers)
        snprintf(label.text, sizeof label.text, "#%zu", number);
    return label;
}

static void add_frame(struct report *report, size_t number, const char *name,
                      const struct named_frame *named)
{
    if (named->file)
        add_line(report, "    %s %s %s:%" PRId32, label_of(report, number).text, name, named->file,
                 named->line);
    else if (named->module)
        add_line(report, "    %s %s%s(%s+0x%" PRIxPTR ")", label_of(report, number).text,
                 name ? name : "", name ? " " : "", named->module, named->offset);
    else if (name)
        add_line(report, "    %s %s", label_of(report, number).text, name);
    else
        add_line(report, "    %s 0x%" PRIxPTR, label_of(report, number).text, named->address);
}

/* Returns the number of the next frame. */
static size_t add_point(struct report *report, size_t number, const struct code_point *point)
{
    for (size_t i = 0; i < point->source_count; i++, number++) {
        const struct source_frame *source = leak_frames_source(report->frames, point, i);
        if (*source->file)
            add_line(report, "    %s %s %s:%s", label_of(report, number).text, source->shown_name,
                     source->file, source->line);
        else
            add_frame(report, number, source->shown_name, &point->named);
    }
    if (point->source_count)
        return number;
    char *demangled = report->may_allocate ? leak_frames_demangle(point->named.function) : NULL;
    add_frame(report, number, demangled ? demangled : point->named.function, &point->named);
    if (demangled)
        free(demangled);
    return number + 1;
}

static void add_points(struct report *report, struct code_point *const *points, size_t depth)
{
    size_t level = 0, limit = report->is_in_callers ? MAX_CALLER_FRAMES_SHOWN : MAX_FRAMES_SHOWN;
    for (size_t number = 0; level < depth && number < limit; level++)
        number = add_point(report, number, points[level]);
    if (level < depth)
        add_line(report, "    and %zu more %s", depth - level,
                 report->is_in_callers ? "callers" : "frames");
}

static void add_stack(struct report *report, stack_id stack)
{
    struct code_point *points[LEAK_MAX_POINTS];
    add_points(report, points, leak_shown_points(report->frames, stack, points));
}

static void add_block(struct report *report, const struct lost_block *block)
{
    char hex[3 * LOST_FIRST_BYTES + 1] = "", text[LOST_FIRST_BYTES + 1] = "";
    for (size_t i = 0; i < block->content_bytes; i++) {
        unsigned char byte = block->contents[i];
        snprintf(hex + 3 * i, sizeof hex - 3 * i, " %02x", byte);
        text[i] = (char)(byte >= ' ' && byte < DELETE_CHARACTER ? byte : '.');
    }
    if (block->content_bytes)
        add_line(report, "  %zu bytes at 0x%" PRIxPTR ":%s  |%s|", block->size, block->start, hex,
                 text);
    else
        add_line(report, "  %zu bytes at 0x%" PRIxPTR, block->size, block->start);
}

static void add_addresses(struct report *report, const struct leak_findings *findings,
                          const struct heap_leak *leak)
{
    const struct lost_block *blocks = (const struct lost_block *)findings->blocks.data;
    size_t count = findings->blocks.bytes / sizeof *blocks;
    for (size_t i = 0, shown = 0; i < count && shown < MAX_ADDRESSES_SHOWN; i++) {
        if (blocks[i].stack == leak->stack && blocks[i].indirect == leak->indirect) {
            add_block(report, &blocks[i]);
            shown++;
        }
    }
}

static void add_leak(struct report *report, const struct heap_leak *leak)
{
    add_blank_line(report);
    if (leak->kept_blocks)
        add_line(report,
                 "Direct leak of " AMOUNT ", keeping " AMOUNT " lost, allocated at:", leak->bytes,
                 leak->blocks, leak->kept_bytes, leak->kept_blocks);
    else
        add_line(report,
                 "%s leak of " AMOUNT ", allocated at:", leak->indirect ? "Indirect" : "Direct",
                 leak->bytes, leak->blocks);
    add_stack(report, leak->stack);
    if (leak->min_size != leak->max_size)
        add_line(report, "  Blocks of %" PRIu64 " to %" PRIu64 " bytes", leak->min_size,
                 leak->max_size);
    else if (leak->blocks > 1)
        add_line(report, "  Blocks of %" PRIu64 " bytes each", leak->max_size);
}

/* Returns how many findings it has. */
static size_t add_group(struct report *report, const struct leak_findings *findings,
                        const struct leak_groups *groups, const struct leak_member *head)
{
    const struct leak_member *first, *end;
    leak_group_range(groups, head, &first, &end);
    struct heap_leak sum = head->group;
    sum.stack = head->leak->stack;
    add_leak(report, &sum);
    size_t shown = 0;
    report->is_in_callers = true;
    for (const struct leak_member *member = first; member < end; member++) {
        if (!member->alike.blocks || member->shared_depth == member->depth ||
            shown++ >= MAX_CALLERS_SHOWN)
            continue;
        add_line(report, "  %" PRIu64 " of them were sampled, and came", member->alike.blocks);
        add_points(report, leak_member_points(groups, member) + member->shared_depth,
                   member->depth - member->shared_depth);
    }
    report->is_in_callers = false;
    if (shown > MAX_CALLERS_SHOWN)
        add_line(report, "  Other sampled blocks came from %zu more stacks",
                 shown - MAX_CALLERS_SHOWN);
    for (const struct leak_member *member = first; findings->blocks.bytes && member < end; member++)
        add_addresses(report, findings, member->leak);
    return (size_t)(end - first);
}

/* Returns how many findings it has shown. */
static size_t add_leaks(struct report *report, const struct leak_findings *findings)
{
    size_t count = findings_foremost_count(findings), shown = 0;
    struct leak_groups groups;
    if (leak_groups_make(&groups, findings, count, report->frames)) {
        const struct leak_member *const *heads = (const void *)groups.heads.data;
        for (size_t i = 0;
             i < size_min(groups.heads.bytes / sizeof(void *), settings.leak_max_stacks); i++)
            shown += add_group(report, findings, &groups, heads[i]);
    } else {
        while (shown < size_min(count, settings.leak_max_stacks))
            add_leak(report, &findings_leaks(findings)[shown++]);
    }
    leak_groups_free(&groups);
    return shown;
}

static void add_heading(struct report *report, int process_id)
{
    struct own_array command = {0};
    add_line(report, "hprof: leak check of %.*s (pid %d)", MAX_COMMAND_BYTES,
             own_files_command_line(&command) ? command.data : "?", process_id);
    own_array_free(&command);
}

static void add_notes(struct report *report, const struct leak_findings *findings, size_t hidden,
                      uint64_t bad_frees)
{
    if (hidden)
        add_line(report, "hprof: %zu more stacks are not shown; HEAP_CHECK_MAX_LEAKS sets how many",
                 hidden);
    if (hidden < findings_count(findings) &&
        findings_foremost_count(findings) < findings_count(findings))
        add_line(report, "hprof: the leaks above may have more blocks under those stacks");
    if (findings->suppressed.blocks && settings.leak_suppressions)
        add_line(report, "hprof: suppressed " AMOUNT, findings->suppressed.bytes,
                 findings->suppressed.blocks);
    if (findings->claimed.blocks)
        add_line(report, "hprof: relatives report " AMOUNT, findings->claimed.bytes,
                 findings->claimed.blocks);
    if (findings->python_immortal.blocks)
        add_line(report,
                 "hprof: left out " AMOUNT
                 " of interned strings or locks, which Python never frees",
                 findings->python_immortal.bytes, findings->python_immortal.blocks);
    if (leak_inherited_blocks_exist())
        add_line(report, "hprof: only blocks allocated since this process was forked were checked");
    if (!leak_check_is_exact())
        add_line(report, "hprof: unsampled blocks show only their innermost frames, and stale "
                         "pointers in them may hide leaks; HEAPCHECK=normal is exact");
    if (resident_is_mostly_foreign())
        add_line(report, "hprof: " RESIDENT_FOREIGN_TEXT ", and was not checked");
    if (bad_frees)
        add_line(report, "hprof: skipped %" PRIu64 " double or invalid frees", bad_frees);
}

void leak_report_print(const struct leak_findings *findings, const struct leak_frames *frames,
                       uint64_t bad_frees, bool may_allocate)
{
    struct report report = {.frames = frames, .may_allocate = may_allocate};
    add_heading(&report, findings->process_id);
    size_t shown = add_leaks(&report, findings);
    if (shown)
        add_blank_line(&report);
    add_notes(&report, findings, findings_count(findings) - shown, bad_frees);
    if (findings->total.blocks)
        add_line(&report, "hprof: leaked " AMOUNT, findings->total.bytes, findings->total.blocks);
    else
        add_line(&report, "hprof: no leaks found");
    flush(&report);
}

void leak_report_bad_free(enum bad_free kind, const void *pointer, stack_id stack, stack_id origin)
{
    struct leak_frames frames = {0};
    leak_frames_add(&frames, stack);
    leak_frames_add(&frames, origin);
    leak_frames_resolve(&frames);
    struct report report = {.frames = &frames, .may_allocate = true};
    add_line(&report, "hprof: %s free of %p in process %d, skipped, at:",
             kind == BAD_FREE_DOUBLE ? "double" : "invalid", pointer, os_process_id());
    add_stack(&report, stack);
    if (origin != STACK_UNSAMPLED_ID) {
        add_line(&report, "The block was allocated at:");
        add_stack(&report, origin);
    }
    add_blank_line(&report);
    flush(&report);
    leak_frames_free(&frames);
}
