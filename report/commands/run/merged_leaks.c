#include "report/commands/run/merged_leaks.h"

#include "base/sort.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define AMOUNT "%" PRIu64 " bytes in %" PRIu64 " blocks"
#define HEADING "hprof: leak check of "
#define NO_CHECK "hprof: no leak check"
enum { NOTES_SHOWN = 10, COMMAND_SHOWN_BYTES = 100 };

struct merged_leak {
    bool is_indirect;
    struct leak_sum own, kept;
    const char *frames, *details; /* Whole lines. The details are the first process's. */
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

static void end_leak(struct reader *reader)
{
    struct merged_leaks *merged = reader->merged;
    if (!reader->is_in_leak)
        return;
    struct merged_leak leak = reader->leak;
    ARRAY_PUSH(&reader->details, '\0');
    ARRAY_PUSH(&reader->frames, '\0');
    ARRAY_PUSH(&reader->frames, (char)leak.is_indirect);
    uint32_t index = key_table_add(&merged->stacks, reader->frames.items, reader->frames.count);
    if (index == merged->leaks.count)
        ARRAY_PUSH(&merged->leaks,
                   (struct merged_leak){
                       .is_indirect = leak.is_indirect,
                       .frames = merged->stacks.keys.items[index].bytes,
                       .details = key_table_intern(&merged->texts, reader->details.items),
                   });
    struct merged_leak *sum = &merged->leaks.items[index];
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
    if (length > COMMAND_SHOWN_BYTES)
        length = strcspn(heading, " ");
    return arena_copy(&merged->texts.arena, heading, length);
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

static void print_leak(const struct merged_leak *leak, FILE *out)
{
    fprintf(out, "\n%s leak of " AMOUNT, leak->is_indirect ? "Indirect" : "Direct", leak->own.bytes,
            leak->own.blocks);
    if (leak->kept.blocks)
        fprintf(out, ", keeping " AMOUNT " lost", leak->kept.bytes, leak->kept.blocks);
    char *processes = short_list_text(&leak->processes);
    fprintf(out, ", allocated at:\n%s%s  In: %s\n", leak->frames,
            leak->processes.count == 1 ? leak->details : "", processes);
    free(processes);
}

void merged_leaks_print(struct merged_leaks *merged, FILE *out)
{
    if (merged->leaks.count)
        qsort(merged->leaks.items, merged->leaks.count, sizeof(struct merged_leak), compare_leaks);
    ARRAY_EACH (leak, &merged->leaks)
        print_leak(leak, out);
    if (merged->leaks.count)
        fputc('\n', out);
    for (size_t i = 0; i < merged->notes.keys.count && i < NOTES_SHOWN; i++)
        fprintf(out, "%s\n", (const char *)merged->notes.keys.items[i].bytes);
    if (merged->suppressed.blocks)
        fprintf(out, "hprof: suppressed " AMOUNT "\n", merged->suppressed.bytes,
                merged->suppressed.blocks);
}

void merged_leaks_free(struct merged_leaks *merged)
{
    key_table_free(&merged->stacks);
    key_table_free(&merged->notes);
    key_table_free(&merged->texts);
    free(merged->leaks.items);
}
