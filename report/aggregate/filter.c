#include "report/aggregate/filter.h"

#include "base/numbers.h"
#include "report/aggregate/standard_library.h"
#include "report/model/merge.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

/* A profile's patterns are not the user's, and repetition counts and back-references can make
 * regcomp and regexec take any amount of time. */
#define OWN_PATTERN_MAX_BYTES (2 * KIB)
#define COSTLY_SYNTAX "[{]|\\\\[0-9]|[+*?][+*]"

/* What every stack begins with. */
#define START_UP_IN_C \
    "_start|__libc_start_(call_)?main(_impl)?|_*(GI_+)?clone3?|start_thread|thread_start"
#define START_UP_IN_CXX                                                                            \
    "execute_native_thread_routine|std::thread::_(State_impl|Invoker)::.*|std::__invoke(_impl|_r)" \
    "?"
#define START_UP_IN_ASYNC                                                                          \
    "std::(__future_base::.*|call_once.*|once_flag::.*|function::operator..|_Function_handler::.*" \
    ")|"                                                                                           \
    "__gthread_once|_*pthread_once(_slow)?"
#define START_UP_IN_PYTHON \
    "threading\\.(Thread\\.)?(_bootstrap(_inner)?|run)|runpy\\._run_(module_as_main|code)"
#define START_UP_IN_RUST "core::ops::function::FnOnce::call_once"
#define START_UP_NAMES                                                                  \
    "^(" START_UP_IN_C "|" START_UP_IN_CXX "|" START_UP_IN_ASYNC "|" START_UP_IN_PYTHON \
    "|" START_UP_IN_RUST ")$"
/* Rust's own backtraces end at this function. */
#define RUST_START_UP_END "::__rust_begin_short_backtrace"

enum mark {
    MARK_FOCUS = 1 << 0,
    MARK_IGNORE = 1 << 1,
    MARK_HIDDEN = 1 << 2,
    MARK_SHOW = 1 << 3,
    MARK_SHOW_FROM = 1 << 4,
    MARK_PRUNE_FROM = 1 << 5,
    MARK_DROP = 1 << 6,
    MARK_WRAPPER = 1 << 7,
    MARK_LIKE_MALLOC = 1 << 8,
    MARK_START_UP = 1 << 9,
    MARK_NAMELESS = 1 << 10,
    MARK_LIBRARY = 1 << 11,
    MARK_RUNTIME = 1 << 12,       /* The C or C++ library. */
    MARK_ENDS_START_UP = 1 << 13, /* All its callers are start-up frames too. */
};

struct frame {
    uint32_t location;
    uint32_t line;  /* Its place among the location's lines. */
    uint32_t depth; /* The location's place in the stack. */
    unsigned marks;
};

struct filter {
    const struct filters *wanted;
    const struct wrappers *wrappers; /* NULL unless callers are charged. */
    struct pattern drop, keep, start_up;
    struct profile_copier copier;
    unsigned *function_marks, *mapping_marks;
    uint32_t *whole_locations; /* The copy's index plus one, once there is one. */

    ARRAY(struct frame) frames; /* Leaf first. */
    ARRAY(struct line) lines;
    ARRAY(uint32_t) stack;
    bool has_found_focus;
};

bool filters_drop_samples(const struct filters *filters)
{
    return filters->focus.text || filters->ignore.text || filters->show_from.text ||
           filters->tag_focus.value.text || filters->tag_ignore.value.text;
}

static bool filters_drop_frames(const struct filters *filters)
{
    return filters->hide.text || filters->show.text || filters->prune_from.text ||
           filters->charge_callers || filters->no_inlines || filters->tidies;
}

static unsigned marks_of_text(const struct filters *wanted, const char *text)
{
    if (!*text)
        return 0;
    return (pattern_matches(&wanted->focus, text) ? MARK_FOCUS : 0) |
           (pattern_matches(&wanted->ignore, text) ? MARK_IGNORE : 0) |
           (pattern_matches(&wanted->hide, text) ? MARK_HIDDEN : 0) |
           (pattern_matches(&wanted->show, text) ? MARK_SHOW : 0) |
           (pattern_matches(&wanted->show_from, text) ? MARK_SHOW_FROM : 0);
}

/* Boost's containers allocate for their callers as the standard ones do. */
static bool is_library_source(const char *path)
{
    return text_starts_with(path, "/usr/include/") ||
           text_starts_with(path, "/usr/local/include/") || standard_library_has_source(path);
}

static unsigned marks_of_function(const struct filter *filter, const struct function *function)
{
    const char *name = function->name;
    const char *file = filter->wanted->skips_files ? "" : function->file;
    bool dropped = pattern_matches(&filter->drop, name) && !pattern_matches(&filter->keep, name);
    bool is_wrapper = filter->wrappers && (wrappers_have_function(filter->wrappers, function) ||
                                           is_library_source(file));
    return marks_of_text(filter->wanted, name) | marks_of_text(filter->wanted, file) |
           (pattern_matches(&filter->wanted->prune_from, name) ? MARK_PRUNE_FROM : 0) |
           (is_wrapper ? MARK_WRAPPER : 0) |
           (function->signature == SIGNATURE_MALLOC ? MARK_LIKE_MALLOC : 0) |
           (pattern_matches(&filter->start_up, name) ? MARK_START_UP : 0) |
           (text_ends_with(name, RUST_START_UP_END) ? MARK_ENDS_START_UP : 0) |
           (dropped ? MARK_DROP : 0);
}

static unsigned marks_of_module(const struct filter *filter, const char *path)
{
    const char *name = path_base_name(path);
    bool is_wrapper = module_is_wrapper(path);
    return marks_of_text(filter->wanted, path) | (is_wrapper ? MARK_WRAPPER : 0) |
           (is_wrapper || text_starts_with(name, "libc.so.") ? MARK_RUNTIME : 0) |
           (strstr(name, ".so") ? MARK_LIBRARY : 0);
}

static void mark_names(struct filter *filter, const struct profile *profile)
{
    filter->function_marks = checked_calloc(profile->functions.count, sizeof(unsigned));
    filter->mapping_marks = checked_calloc(profile->mappings.count, sizeof(unsigned));
    for (size_t i = 0; i < profile->functions.count; i++)
        filter->function_marks[i] = marks_of_function(filter, &profile->functions.items[i]);
    for (size_t i = 0; i < profile->mappings.count; i++)
        filter->mapping_marks[i] = marks_of_module(filter, profile->mappings.items[i].path);
}

static bool has_matching_label(const struct sample *sample, const struct label_pattern *pattern)
{
    for (size_t i = 0; pattern->value.text && i < sample->label_count; i++) {
        const struct label *label = &sample->labels[i];
        if (*label->text
                ? label_pattern_matches(pattern, label->key, label->text)
                : label_pattern_matches_number(pattern, label->key, label->number, label->unit))
            return true;
    }
    return false;
}

static void expand_frames(struct filter *filter, const struct sample *sample)
{
    filter->frames.count = 0;
    for (uint32_t depth = 0; depth < sample->depth; depth++) {
        uint32_t index = sample->locations[depth];
        const struct location *location = &filter->copier.from->locations.items[index];
        unsigned marks =
            location->mapping == NO_INDEX ? 0 : filter->mapping_marks[location->mapping];
        if (!location->line_count)
            ARRAY_PUSH(&filter->frames, (struct frame){index, 0, depth, marks | MARK_NAMELESS});
        for (uint32_t line = 0; line < location->line_count; line++)
            ARRAY_PUSH(
                &filter->frames,
                (struct frame){index, line, depth,
                               marks | filter->function_marks[location->lines[line].function]});
    }
}

/* The frames from `first` up to `end` are what is left of a stack. */
struct span {
    size_t first, end;
};

/* Both return `span.end` if no frame has the mark. */
static size_t innermost(const struct filter *filter, struct span span, enum mark mark)
{
    while (span.first < span.end && !(filter->frames.items[span.first].marks & mark))
        span.first++;
    return span.first;
}

static size_t outermost(const struct filter *filter, struct span span, enum mark mark)
{
    for (size_t i = span.end; i-- > span.first;)
        if (filter->frames.items[i].marks & mark)
            return i;
    return span.end;
}

/* Cuts the outermost dropped frame and its callees, but not at the root, which would leave none. */
static size_t first_undropped(const struct filter *filter)
{
    struct span span = {0, filter->frames.count};
    while (span.end && (filter->frames.items[span.end - 1].marks & MARK_DROP))
        span.end--;
    size_t dropped = outermost(filter, span, MARK_DROP);
    return dropped == span.end ? 0 : dropped + 1;
}

static bool has_marks(const struct frame *frame, unsigned marks)
{
    return (frame->marks & marks) == marks;
}

static uint32_t mapping_of(const struct filter *filter, const struct frame *frame)
{
    return filter->copier.from->locations.items[frame->location].mapping;
}

/* A frame that a filter asks for by name stays. */
static bool is_asked_for(const struct frame *frame)
{
    return frame->marks & (MARK_SHOW | MARK_SHOW_FROM | MARK_PRUNE_FROM);
}

/* Passes over wrappers, and over a stripped library's inner functions up to one that it exports. */
static size_t first_charged(const struct filter *filter, struct span span)
{
    for (size_t i = span.first; i + 1 < span.end; i++) {
        const struct frame *frame = &filter->frames.items[i];
        bool is_inner = has_marks(frame, MARK_NAMELESS | MARK_LIBRARY) &&
                        mapping_of(filter, frame) == mapping_of(filter, frame + 1);
        if (is_asked_for(frame) && !filter->wanted->charge_callers)
            break;
        if (is_inner || (frame->marks & MARK_WRAPPER))
            span.first = i + 1;
        else if (!(frame->marks & MARK_LIKE_MALLOC))
            break;
    }
    return span.first;
}

static size_t end_before_start_up(const struct filter *filter, struct span span)
{
    size_t end = span.end, last = outermost(filter, span, MARK_ENDS_START_UP);
    for (size_t i = span.end; i-- > span.first + 1;) {
        const struct frame *frame = &filter->frames.items[i];
        bool starts_up = i >= last || (frame->marks & MARK_START_UP) ||
                         has_marks(frame, MARK_NAMELESS | MARK_RUNTIME);
        /* A stripped program's _start has no name, and shows only by what it calls. */
        bool may_be_entry = i + 1 == span.end && (frame->marks & MARK_NAMELESS);
        if (is_asked_for(frame) || !(starts_up || may_be_entry))
            break;
        end = starts_up ? i : end;
    }
    return end;
}

static bool is_in_focus(const struct filter *filter, struct span span)
{
    const struct filters *wanted = filter->wanted;
    return (!wanted->focus.text || innermost(filter, span, MARK_FOCUS) != span.end) &&
           (!wanted->show_from.text || innermost(filter, span, MARK_SHOW_FROM) != span.end);
}

static void narrow_span(const struct filter *filter, struct span *span)
{
    const struct filters *wanted = filter->wanted;
    if (wanted->show_from.text)
        span->end = outermost(filter, *span, MARK_SHOW_FROM) + 1;
    size_t leaf = innermost(filter, *span, MARK_PRUNE_FROM);
    if (leaf != span->end)
        span->first = leaf;
    if (wanted->tidies)
        span->end = end_before_start_up(filter, *span);
    if (filter->wrappers)
        span->first = first_charged(filter, *span);
}

static bool is_shown(const struct filter *filter, const struct frame *frame)
{
    const struct location *location = &filter->copier.from->locations.items[frame->location];
    bool is_inlined = frame->line + 1 < location->line_count;
    return !(frame->marks & MARK_HIDDEN) && !(filter->wanted->no_inlines && is_inlined) &&
           (!filter->wanted->show.text || (frame->marks & MARK_SHOW));
}

/* Copies the location with only the lines in `filter->lines`. */
static uint32_t copy_location(struct filter *filter, uint32_t index)
{
    struct location location = filter->copier.from->locations.items[index];
    if (filter->lines.count < location.line_count) {
        location.lines = filter->lines.items;
        location.line_count = filter->lines.count;
        return profile_copier_add_location(&filter->copier, location);
    }
    if (!filter->whole_locations[index])
        filter->whole_locations[index] = profile_copier_add_location(&filter->copier, location) + 1;
    return filter->whole_locations[index] - 1;
}

static void rebuild_stack(struct filter *filter, struct span span)
{
    filter->stack.count = 0;
    for (size_t i = span.first; i < span.end;) {
        const struct frame *first = &filter->frames.items[i];
        const struct location *location = &filter->copier.from->locations.items[first->location];
        bool shown = false;
        filter->lines.count = 0;
        for (; i < span.end && filter->frames.items[i].depth == first->depth; i++) {
            if (!is_shown(filter, &filter->frames.items[i]))
                continue;
            shown = true;
            if (location->line_count)
                ARRAY_PUSH(&filter->lines, location->lines[filter->frames.items[i].line]);
        }
        if (shown)
            ARRAY_PUSH(&filter->stack, copy_location(filter, first->location));
    }
}

static void filter_sample(struct filter *filter, struct sample sample)
{
    const struct filters *wanted = filter->wanted;
    if (wanted->tag_focus.value.text && !has_matching_label(&sample, &wanted->tag_focus))
        return;
    expand_frames(filter, &sample);
    struct span span = {first_undropped(filter), filter->frames.count};
    if (!is_in_focus(filter, span))
        return;
    filter->has_found_focus = true;
    if (innermost(filter, span, MARK_IGNORE) != span.end ||
        has_matching_label(&sample, &wanted->tag_ignore))
        return;
    narrow_span(filter, &span);
    rebuild_stack(filter, span);
    sample.locations = filter->stack.items;
    sample.depth = filter->stack.count;
    profile_add_sample(filter->copier.into, sample);
}

/* The profile's patterns match whole names. */
static bool compile_own_pattern(struct pattern *pattern, struct profile *profile, const char *text)
{
    if (!*text)
        return true;
    struct error error;
    struct pattern costly = {0};
    char *whole = checked_format("^(%s)$", text);
    bool ok = strlen(text) <= OWN_PATTERN_MAX_BYTES &&
              pattern_compile(&costly, COSTLY_SYNTAX, &error) && !pattern_matches(&costly, text) &&
              pattern_compile(pattern, profile_intern(profile, whole), &error);
    free(whole);
    pattern_free(&costly);
    return ok;
}

static void compile_patterns(struct filter *filter, struct profile *profile)
{
    if (!compile_own_pattern(&filter->keep, profile, profile->keep_frames) ||
        !compile_own_pattern(&filter->drop, profile, profile->drop_frames))
        profile_add_fact(profile, "warning",
                         "The profile's pattern of frames to drop is invalid or too complex, so "
                         "all frames are shown.");
    struct error error;
    pattern_compile(&filter->start_up, START_UP_NAMES, &error);
}

bool profile_filter(struct profile **profile, const struct filters *filters,
                    const struct wrappers *wrappers)
{
    struct profile *from = *profile;
    if (!*from->drop_frames && !filters_drop_samples(filters) && !filters_drop_frames(filters))
        return from->samples.count > 0;

    bool charges = filters->charge_callers ||
                   (filters->tidies && !filters->keeps_wrappers && profile_is_heap(from));
    struct filter filter = {.wanted = filters, .wrappers = charges ? wrappers : NULL};
    compile_patterns(&filter, from);
    mark_names(&filter, from);
    filter.whole_locations = checked_calloc(from->locations.count, sizeof(uint32_t));
    *profile = profile_new();
    filter.copier = profile_copier_start(*profile, from);
    (*profile)->drop_frames = (*profile)->keep_frames = profile_intern(*profile, "");
    ARRAY_EACH (sample, &from->samples)
        filter_sample(&filter, *sample);

    profile_copier_finish(&filter.copier);
    pattern_free(&filter.drop);
    pattern_free(&filter.keep);
    pattern_free(&filter.start_up);
    free(filter.function_marks);
    free(filter.mapping_marks);
    free(filter.whole_locations);
    free(filter.frames.items);
    free(filter.lines.items);
    free(filter.stack.items);
    profile_free(from);
    return filter.has_found_focus;
}
