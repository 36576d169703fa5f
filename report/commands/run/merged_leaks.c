#include "report/commands/run/merged_leaks.h"

#include "base/numbers.h"
#include "base/sort.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define AMOUNT "%" PRIu64 " bytes in %" PRIu64 " blocks"
#define HEADING "hprof: leak check of "
#define NO_CHECK "hprof: no leak check"
#define INTERNED " of interned strings or locks, which Python never frees"
#define HIDDEN_STACKS " more stacks are not shown; HEAP_CHECK_MAX_LEAKS sets how many"
enum { STACKS_SHOWN = 3, OUTER_FRAMES_SHOWN = 8 };
enum { SITE_FRAMES = 3, LEAKS_SHOWN = 20, NOTES_SHOWN = 10, COMMAND_SHOWN_BYTES = 100 };

struct stack {
    const char *frames;
    uint64_t bytes;
};

struct merged_leak {
    bool is_indirect;
    struct leak_sum own, kept;
    const char *frames, *details; /* Whole lines. The first stack's; a sum has no details. */
    size_t common_bytes;          /* How much of `frames` all of its stacks share. */
    bool stacks_differ;
    struct stack largest[STACKS_SHOWN]; /* Different ones, each by its most in one process. */
    struct short_list processes;
    const char *last_process;
};

/* One process's report. */
struct reader {
    struct merged_leaks *merged;
    const char *process, *reason;
    bool has_verdict, is_in_leak;
    struct merged_leak leak;
    ARRAY(char) frames, details;
};

/* Reads the digits after a prefix, and returns what follows them, or NULL. Takes NULL too. */
static const char *after_number(const char *text, const char *prefix, uint64_t *number)
{
    if (!text || !text_starts_with(text, prefix) || !strspn(text + strlen(prefix), DIGITS))
        return NULL;
    char *end;
    *number = strtoull(text + strlen(prefix), &end, 10);
    return end;
}

static const char *after_sum(const char *text, const char *prefix, struct leak_sum *sum)
{
    return after_number(after_number(text, prefix, &sum->bytes), " bytes in ", &sum->blocks);
}

static void add_sum(struct leak_sum *sum, struct leak_sum part)
{
    sum->bytes += part.bytes;
    sum->blocks += part.blocks;
}

static bool line_has(const char *line, const char *text)
{
    return memmem(line, strcspn(line, "\n"), text, strlen(text));
}

/* A frame without a source line ends in "(MODULE+OFFSET)". */
static bool is_library_frame(const char *line)
{
    const char *name = line + strspn(line, " #" DIGITS);
    return text_starts_with(name, "std::") || text_starts_with(name, "__") ||
           text_starts_with(name, "operator new") || text_starts_with(name, "alloc::") ||
           text_starts_with(name, "core::") || name[0] == '(' ||
           (line_has(line, "+0x") && line_has(line, ".so"));
}

/* One missing free leaks under every test that reaches it. So stacks count as one leak if they
 * agree in their innermost few frames of the program's own, and up to their first line of Python.
 * Returns the length of those. */
static size_t site_bytes(const char *frames)
{
    const char *line = frames, *python = strstr(frames, ".py:") ?: frames;
    for (size_t own = 0; *line && (own < SITE_FRAMES || line < python);
         line = strchr(line, '\n') + 1)
        own += !is_library_frame(line);
    return (size_t)(line - frames);
}

static void keep_common_frames(struct merged_leak *leak, const char *frames)
{
    size_t whole_lines_bytes = 0;
    for (size_t i = 0; i < leak->common_bytes && leak->frames[i] == frames[i]; i++)
        whole_lines_bytes = frames[i] == '\n' ? i + 1 : whole_lines_bytes;
    leak->common_bytes = whole_lines_bytes;
    leak->stacks_differ |= strcmp(leak->frames, frames) != 0;
}

static void keep_if_large(struct merged_leaks *merged, struct merged_leak *leak, struct stack stack)
{
    struct stack *rival = leak->largest;
    while (rival < leak->largest + STACKS_SHOWN - 1 && rival->frames &&
           strcmp(rival->frames, stack.frames) != 0)
        rival++;
    if (rival->frames && rival->bytes >= stack.bytes)
        return;
    stack.frames = key_table_intern(&merged->texts, stack.frames);
    for (; rival > leak->largest && rival[-1].bytes < stack.bytes; rival--)
        *rival = rival[-1];
    *rival = stack;
}

static void end_leak(struct reader *reader)
{
    struct merged_leaks *merged = reader->merged;
    if (!reader->is_in_leak)
        return;
    struct merged_leak leak = reader->leak;
    ARRAY_PUSH(&reader->details, '\0');
    ARRAY_PUSH(&reader->frames, '\0');
    const char *frames = reader->frames.items;
    char *key = checked_format("%d%.*s", leak.is_indirect, (int)site_bytes(frames), frames);
    uint32_t index = key_table_add(&merged->sites, key, strlen(key));
    free(key);
    if (index == merged->leaks.count)
        ARRAY_PUSH(&merged->leaks,
                   (struct merged_leak){
                       .is_indirect = leak.is_indirect,
                       .frames = key_table_intern(&merged->texts, frames),
                       .common_bytes = strlen(frames),
                       .details = key_table_intern(&merged->texts, reader->details.items),
                   });
    else
        merged->leaks.items[index].details = "";
    struct merged_leak *sum = &merged->leaks.items[index];
    keep_common_frames(sum, frames);
    keep_if_large(merged, sum, (struct stack){frames, leak.own.bytes + leak.kept.bytes});
    add_sum(&sum->own, leak.own);
    add_sum(&sum->kept, leak.kept);
    if (sum->last_process != reader->process)
        short_list_add(&sum->processes, reader->process);
    sum->last_process = reader->process;
    reader->is_in_leak = false;
    reader->frames.count = reader->details.count = 0;
}

static bool begin_leak(struct reader *reader, const char *line)
{
    struct merged_leak leak = {.is_indirect = line[0] == 'I'};
    const char *rest =
        after_sum(line, leak.is_indirect ? "Indirect leak of " : "Direct leak of ", &leak.own);
    after_sum(rest, " blocks, keeping ", &leak.kept);
    reader->leak = leak;
    reader->is_in_leak = rest != NULL;
    return reader->is_in_leak;
}

static void continue_leak(struct reader *reader, const char *line)
{
    bool is_frame = line[strspn(line, " ")] == '#' || text_ends_with(line, " more frames");
    __typeof__(&reader->frames) lines = is_frame ? &reader->frames : &reader->details;
    for (const char *letter = line; *letter; letter++)
        ARRAY_PUSH(lines, *letter);
    ARRAY_PUSH(lines, '\n');
}

/* A copy of its own for each process, since leaks tell processes apart by address. */
static const char *process_name(struct merged_leaks *merged, const char *heading)
{
    const char *pid = strrchr(heading, '(');
    size_t length = pid && pid > heading ? (size_t)(pid - heading) - 1 : strlen(heading);
    size_t program_bytes = strcspn(heading, " ");
    const char *slash = memrchr(heading, '/', size_min(program_bytes, length));
    size_t folder_bytes = slash ? (size_t)(slash + 1 - heading) : 0;
    if (length - folder_bytes > COMMAND_SHOWN_BYTES)
        length = program_bytes;
    return arena_copy(&merged->texts.arena, heading + folder_bytes, length - folder_bytes);
}

static void read_line(struct reader *reader, const char *line)
{
    struct merged_leaks *merged = reader->merged;
    struct leak_sum sum;
    if (reader->is_in_leak && line[0] == ' ') {
        continue_leak(reader, line);
        return;
    }
    end_leak(reader);
    if (!*line || begin_leak(reader, line))
        return;
    if (text_starts_with(line, HEADING)) {
        reader->process = process_name(merged, line + strlen(HEADING));
    } else if (text_starts_with(line, NO_CHECK)) {
        const char *colon = strstr(line, "): ") ?: strstr(line + strlen(NO_CHECK), ": ");
        reader->reason = key_table_intern(&merged->texts, colon ? strchr(colon, ' ') + 1 : "");
    } else if (after_sum(line, "hprof: leaked ", &sum)) {
        add_sum(&merged->total, sum);
        reader->has_verdict = true;
    } else if (strcmp(line, "hprof: no leaks found") == 0) {
        reader->has_verdict = true;
    } else if (after_number(line, "hprof: skipped ", &sum.blocks) && strstr(line, " frees")) {
        merged->bad_frees += sum.blocks;
    } else if (after_sum(line, "hprof: suppressed ", &sum)) {
        add_sum(&merged->suppressed, sum);
    } else if (after_sum(line, "hprof: left out ", &sum) && text_ends_with(line, INTERNED)) {
        add_sum(&merged->interned, sum);
    } else if (after_number(line, "hprof: ", &sum.blocks) && text_ends_with(line, HIDDEN_STACKS)) {
        merged->hidden_stacks += sum.blocks;
    } else if (after_sum(line, "hprof: relatives report ", &sum)) {
        if (sum.blocks > merged->most_claimed.blocks)
            merged->most_claimed = sum;
    } else {
        key_table_intern(&merged->notes, line);
    }
}

const char *merged_leaks_add(struct merged_leaks *merged, FILE *report)
{
    struct reader reader = {.merged = merged, .process = "?", .reason = ""};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, report) >= 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *printable = text_printable(line);
        read_line(&reader, printable);
        free(printable);
    }
    end_leak(&reader);
    free(line);
    free(reader.frames.items);
    free(reader.details.items);
    return reader.has_verdict ? NULL : reader.reason;
}

static int compare_leaks(const void *left, const void *right)
{
    const struct merged_leak *a = left, *b = right;
    if (a->is_indirect != b->is_indirect)
        return COMPARE(a->is_indirect, b->is_indirect);
    int order = COMPARE(b->own.bytes + b->kept.bytes, a->own.bytes + a->kept.bytes);
    return order ? order : strcmp(a->frames, b->frames);
}

/* Behind a library's own frames, the line to fix is among these. */
static void print_outer_frames(const struct merged_leak *leak, FILE *out)
{
    const char *heading = "and from there on, several different stacks, such as";
    for (size_t i = 0; i < STACKS_SHOWN && leak->largest[i].frames; i++) {
        const char *start = leak->largest[i].frames + leak->common_bytes, *end = start;
        for (int lines = 0; *end && lines < OUTER_FRAMES_SHOWN; lines++)
            end = strchr(end, '\n') + 1;
        if (end == start)
            continue;
        fprintf(out, "  %s:\n%.*s", heading, (int)(end - start), start);
        heading = "or";
    }
}

static void print_leak(const struct merged_leak *leak, FILE *out)
{
    fprintf(out, "\n%s leak of " AMOUNT, leak->is_indirect ? "Indirect" : "Direct", leak->own.bytes,
            leak->own.blocks);
    if (leak->kept.blocks)
        fprintf(out, ", keeping " AMOUNT " lost", leak->kept.bytes, leak->kept.blocks);
    char *processes = short_list_text(&leak->processes);
    fprintf(out, ", allocated at:\n%.*s", (int)leak->common_bytes, leak->frames);
    if (leak->stacks_differ)
        print_outer_frames(leak, out);
    else
        fputs(leak->details, out);
    fprintf(out, "  In: %s\n", processes);
    free(processes);
}

void merged_leaks_print(struct merged_leaks *merged, FILE *out)
{
    if (merged->leaks.count)
        qsort(merged->leaks.items, merged->leaks.count, sizeof(struct merged_leak), compare_leaks);
    for (size_t i = 0; i < merged->leaks.count && i < LEAKS_SHOWN; i++)
        print_leak(&merged->leaks.items[i], out);
    if (merged->leaks.count)
        fputc('\n', out);
    if (merged->leaks.count > LEAKS_SHOWN)
        fprintf(out, "hprof: %zu smaller leaks are not shown\n", merged->leaks.count - LEAKS_SHOWN);
    for (size_t i = 0; i < merged->notes.keys.count && i < NOTES_SHOWN; i++)
        fprintf(out, "%s\n", (const char *)merged->notes.keys.items[i].bytes);
    if (merged->hidden_stacks)
        fprintf(out, "hprof: %" PRIu64 HIDDEN_STACKS "\n", merged->hidden_stacks);
    if (merged->interned.blocks)
        fprintf(out, "hprof: left out " AMOUNT INTERNED "\n", merged->interned.bytes,
                merged->interned.blocks);
    if (merged->suppressed.blocks)
        fprintf(out, "hprof: suppressed " AMOUNT "\n", merged->suppressed.bytes,
                merged->suppressed.blocks);
}

void merged_leaks_free(struct merged_leaks *merged)
{
    key_table_free(&merged->sites);
    key_table_free(&merged->notes);
    key_table_free(&merged->texts);
    free(merged->leaks.items);
}
