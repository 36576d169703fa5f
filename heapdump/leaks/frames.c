#include "heapdump/leaks/frames.h"

#include "base/frame_protocol.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/own_memory.h"
#include "heapdump/leaks/tool.h"
#include "malloc/observer.h"
#include "sampler/stack/loss.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { NUMBER_BYTES = 24 };

extern char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status)
    __attribute__((weak, visibility("default")));

char *leak_frames_demangle(const char *symbol)
{
    if (!__cxa_demangle || !symbol || strncmp(symbol, "_Z", strlen("_Z")) != 0)
        return NULL;
    int status = 0;
    malloc_pause_sampling();
    char *name = __cxa_demangle(symbol, NULL, NULL, &status);
    malloc_resume_sampling();
    return name;
}

static struct code_point *points_begin(const struct leak_frames *frames)
{
    return (struct code_point *)frames->points.data;
}

static struct code_point *points_end(const struct leak_frames *frames)
{
    return points_begin(frames) + frames->points.bytes / sizeof(struct code_point);
}

/* The slot that holds this frame, or the empty one that should. An address may have served several
 * modules, and markers and lines of Python have none. */
static uint32_t *find_slot(const struct leak_frames *frames, const struct named_frame *named)
{
    for (size_t hash = hash_mix(named->address ?: (uintptr_t)named->function + named->line);;
         hash++) {
        uint32_t *slot = &frames->point_slots[hash % frames->slot_count];
        const struct named_frame *held = *slot ? &points_begin(frames)[*slot - 1].named : named;
        if (held->address == named->address && held->module == named->module &&
            held->function == named->function && held->line == named->line)
            return slot;
    }
}

void leak_frames_add(struct leak_frames *frames, stack_id stack)
{
    if (!frames->names)
        frames->names = stack_names_create();
    if (own_array_append(&frames->stacks, &stack, sizeof stack))
        stack_names_add(frames->names, stack);
    else
        stack_loss_report_no_memory();
}

static void collect_points(struct leak_frames *frames)
{
    const stack_id *stacks = (const stack_id *)frames->stacks.data;
    size_t stack_count = frames->stacks.bytes / sizeof *stacks;
    struct named_frame named[LEAK_MAX_POINTS];
    size_t most_points = 0;
    for (size_t i = 0; i < stack_count; i++)
        most_points += stack_names_frames(frames->names, stacks[i], named, LEAK_MAX_POINTS);
    frames->slot_count = 2 * size_min(most_points, STACK_ID_LIMIT) + 1;
    frames->point_slots = own_memory_map(frames->slot_count * sizeof *frames->point_slots);
    if (!frames->point_slots)
        stack_loss_report_no_memory();

    for (size_t i = 0; frames->point_slots && i < stack_count; i++) {
        size_t depth = stack_names_frames(frames->names, stacks[i], named, LEAK_MAX_POINTS);
        for (size_t level = 0; level < depth; level++) {
            uint32_t *slot = find_slot(frames, &named[level]);
            struct code_point point = {.named = named[level]};
            if (!*slot && own_array_append(&frames->points, &point, sizeof point))
                *slot = points_end(frames) - points_begin(frames);
            if (!*slot)
                stack_loss_report_no_memory();
        }
    }
}

size_t leak_frames_shown_depth(struct code_point *const *points, size_t depth)
{
    for (size_t shown = depth; shown > 0; shown--) {
        const char *function = points[shown - 1]->named.function;
        if (function && (!strcmp(function, "main") || !strcmp(function, "Py_BytesMain")))
            return shown;
    }
    /* In a stripped program, main is what libc's one or two starting frames call. */
    for (size_t at = depth; at-- > 2;) {
        const struct named_frame *named = &points[at]->named;
        if (named->function && !strcmp(named->function, "__libc_start_main"))
            return at - (points[at - 1]->named.module == named->module);
    }
    return depth;
}

/* Without a build ID, the tool would take the names from whatever file is there now. */
static bool has_its_file(const struct named_frame *named)
{
    if (!named->version)
        return named->module;
    struct file_version now = file_version_at(named->module);
    return !memcmp(&now, named->version, sizeof now);
}

/* Where libc's debug file is installed, reading it would take most of a small report's time. */
static void choose_asked_points(struct leak_frames *frames)
{
    const stack_id *stacks = (const stack_id *)frames->stacks.data;
    struct code_point *points[LEAK_MAX_POINTS];
    for (size_t i = 0; i < frames->stacks.bytes / sizeof *stacks; i++) {
        size_t depth = leak_frames_points(frames, stacks[i], points);
        for (size_t level = leak_frames_shown_depth(points, depth); level-- > 0;)
            points[level]->is_asked_about = true;
    }
    for (struct code_point *point = points_begin(frames); point < points_end(frames); point++)
        point->is_asked_about = point->is_asked_about && has_its_file(&point->named);
}

static bool put_field(struct own_array *text, const char *field)
{
    field = field ? field : "";
    return own_array_append(text, field, strlen(field) + 1);
}

static bool write_questions(const struct leak_frames *frames, struct own_array *text)
{
    for (const struct code_point *point = points_begin(frames); point < points_end(frames);
         point++) {
        const struct named_frame *named = &point->named;
        char offset[NUMBER_BYTES];
        snprintf(offset, sizeof offset, "%" PRIu64, (uint64_t)named->file_offset);
        if (point->is_asked_about &&
            !(put_field(text, named->module) && put_field(text, named->build_id) &&
              put_field(text, offset) && put_field(text, named->function)))
            return false;
    }
    return text->bytes > 0;
}

/* Past the end, every field is empty. */
static const char *take_field(const struct own_array *text, size_t *at)
{
    const char *field = text->data + *at;
    *at = size_min(*at + strlen(field) + 1, text->bytes);
    return field;
}

static void read_answers(struct leak_frames *frames)
{
    const struct own_array *text = &frames->answers;
    size_t at = sizeof FRAME_PROTOCOL_GREETING;
    for (struct code_point *point = points_begin(frames); point < points_end(frames); point++) {
        point->first_source = frames->sources.bytes / sizeof(struct source_frame);
        struct source_frame source;
        while (point->is_asked_about && *(source.shown_name = take_field(text, &at))) {
            source.name = take_field(text, &at);
            source.full_name = take_field(text, &at);
            source.file = take_field(text, &at);
            source.line = take_field(text, &at);
            point->source_count += own_array_append(&frames->sources, &source, sizeof source);
        }
    }
}

void leak_frames_resolve(struct leak_frames *frames)
{
    if (!frames->stacks.bytes)
        return;
    stack_names_resolve(frames->names);
    collect_points(frames);
    choose_asked_points(frames);
    struct own_array questions = {0};
    if (write_questions(frames, &questions) &&
        leak_tool_ask(FRAME_PROTOCOL_OPTION, &questions, &frames->answers))
        read_answers(frames);
    own_array_free(&questions);
}

size_t leak_frames_points(const struct leak_frames *frames, stack_id stack,
                          struct code_point *points[LEAK_MAX_POINTS])
{
    struct named_frame named[LEAK_MAX_POINTS];
    size_t depth = stack_names_frames(frames->names, stack, named, LEAK_MAX_POINTS), count = 0;
    for (size_t level = 0; frames->point_slots && level < depth; level++) {
        uint32_t position = *find_slot(frames, &named[level]);
        if (position)
            points[count++] = &points_begin(frames)[position - 1];
    }
    return count;
}

void leak_frames_free(struct leak_frames *frames)
{
    stack_names_destroy(frames->names);
    own_array_free(&frames->stacks);
    own_array_free(&frames->points);
    own_array_free(&frames->sources);
    own_array_free(&frames->answers);
    own_memory_unmap(frames->point_slots);
    *frames = (struct leak_frames){0};
}
