/* --html: one self-contained page. page.html, page.css and the scripts beside them are built in;
 * this file adds the data that they show. */
#include "base/compiler.h"
#include "report/aggregate/noise.h"
#include "report/html/assets.h"
#include "report/html/code.h"
#include "report/html/json.h"
#include "report/html/samples.h"
#include "report/print/print.h"
#include "report/util/file.h"
#include "report/util/text.h"

#include <stdlib.h>

static const char *const shown_facts[] = {"timeline", "resident", "rss", "exact"};

/* The keys of GROUPINGS in stacks.js. */
static const char *const groupings[] = {
    [BY_FUNCTION] = "functions", [BY_FILE_AND_FUNCTION] = "filefunctions",
    [BY_FILE] = "files",         [BY_LINE] = "lines",
    [BY_ADDRESS] = "addresses",
};

static const char *program_of(const struct profile *profile)
{
    return profile->mappings.count > 0 ? profile->mappings.items[0].path : "";
}

static const char *title_of(const struct report *report)
{
    ARRAY_EACH (subject, &report->subjects) {
        const char *command = profile_fact(subject->now.source->profile, "command");
        if (command)
            return command;
    }
    return path_base_name(program_of(report->subjects.items->now.source->profile));
}

/* What the page shows while its URL says nothing else. */
static void write_start(FILE *out, const struct report *report)
{
    const struct options *options = report->options;
    const char *type = report->subjects.items->type_name;
    ARRAY_EACH (subject, &report->subjects)
        if (subject->type_was_chosen)
            type = subject->type_name;
    fprintf(out, "\"start\":{\"by\":\"%s\",\"sort\":\"%s\",\"changes\":\"%s\"",
            groupings[options->granularity], options->by_cum ? "cum" : "flat",
            options->drop_negative ? "grew" : "all");
    json_text_member(out, "type", type);
    putc('}', out);
}

/* The flags that took samples away. */
static void write_filters(FILE *out, const struct options *options)
{
    const struct filters *filters = &options->filters;
    const struct {
        const char *flag, *pattern;
    } flags[] = {
        {"focus", filters->focus.text},
        {"ignore", filters->ignore.text},
        {"show_from", filters->show_from.text},
        {"tagfocus", filters->tag_focus.value.text},
        {"tagignore", filters->tag_ignore.value.text},
    };
    fputs(",\"filters\":[", out);
    for (size_t i = 0, count = 0; i < COUNT_OF(flags); i++) {
        if (!flags[i].pattern)
            continue;
        char *text = checked_format("--%s=%s", flags[i].flag, flags[i].pattern);
        fputs(json_separator(count++), out);
        json_string(out, text);
        free(text);
    }
    fprintf(out, "],\"isRelative\":%s", options->relative_percentages ? "true" : "false");
}

static void write_facts(FILE *out, const struct profile *profile)
{
    fputs(",\"facts\":{", out);
    for (size_t i = 0; i < COUNT_OF(shown_facts); i++) {
        const char *value = profile_fact(profile, shown_facts[i]);
        fprintf(out, "%s\"%s\":", json_separator(i), shown_facts[i]);
        json_string(out, value ? value : "");
    }
    putc('}', out);
}

static bool is_sampled_heap(const struct profile *profile)
{
    if (!profile_samples_by_bytes(profile))
        return false;
    for (uint32_t type = 0; type < profile->types.count; type++)
        if (noise_sample_weight(profile, type) > 0)
            return true;
    return false;
}

static void write_profile(FILE *out, const struct subject *types, size_t count,
                          const struct options *options, struct code *code)
{
    const struct source *source = types->now.source;
    fprintf(out, "\n{\"fileCount\":%zu,\"isSampledHeap\":%s", source->file_count,
            is_sampled_heap(source->profile) ? "true" : "false");
    json_text_member(out, "program", program_of(source->profile));
    write_facts(out, source->profile);
    struct view *view = samples_view(types, count, options);
    samples_write(out, view, types, count, options);
    putc('}', out);
    if (options->embed_source)
        code_add(code, view, path_modified_ns(source->path));
    view_free(view);
}

static void write_data(FILE *out, const struct report *report)
{
    const struct options *options = report->options;
    putc('{', out);
    write_start(out, report);
    json_text_member(out, "title", title_of(report));
    write_filters(out, options);

    struct code code = {0};
    const struct subject *types = report->every_type.items;
    fputs(",\"profiles\":[", out);
    for (size_t first = 0, end = 0; first < report->every_type.count; first = end) {
        while (end < report->every_type.count && types[end].now.source == types[first].now.source)
            end++;
        fputs(json_separator(first), out);
        write_profile(out, &types[first], end - first, options, &code);
    }
    putc(']', out);
    if (options->embed_source) {
        fputs(",\"code\":", out);
        code_write(out, &code, options->source_path);
    }
    code_free(&code);
    putc('}', out);
}

bool print_page(FILE *out, const struct report *report, struct error *error)
{
    (void)error;
    fprintf(out, "%s<style>\n%s</style>\n", page_markup, page_style);
    fputs("<script id=\"data\" type=\"application/json\">", out);
    write_data(out, report);
    fprintf(out, "</script>\n<script type=\"module\">\n%s</script>\n", page_script);
    return true;
}
