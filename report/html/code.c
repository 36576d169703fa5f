#include "report/html/code.h"

#include "base/sort.h"
#include "report/html/json.h"
#include "report/util/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Generated code may have megabytes on a line. */
enum { CONTEXT_LINES = 8, LINE_MAX_BYTES = 400, TAB_COLUMNS = 4 };

void code_add(struct code *code, const struct view *view, int64_t profiled_ns)
{
    if (!code->profiled_ns || profiled_ns < code->profiled_ns)
        code->profiled_ns = profiled_ns;
    ARRAY_EACH (node, &view->nodes)
        if (*node->file && node->line)
            ARRAY_PUSH(&code->places,
                       (struct code_place){key_table_intern(&code->paths, node->file), node->line});
}

static int compare_places(const void *left, const void *right)
{
    const struct code_place *a = left, *b = right;
    return a->path == b->path ? COMPARE(a->line, b->line) : strcmp(a->path, b->path);
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static void write_line(FILE *out, const char *text)
{
    char line[LINE_MAX_BYTES + TAB_COLUMNS + sizeof("...")];
    size_t length = 0;
    for (; *text && *text != '\r' && *text != '\n'; text++) {
        if (length >= LINE_MAX_BYTES + (continues_character(*text) ? TAB_COLUMNS : 0)) {
            length = (size_t)(stpcpy(line + length, "...") - line);
            break;
        }
        line[length++] = *text == '\t' ? ' ' : *text;
        while (*text == '\t' && length % TAB_COLUMNS)
            line[length++] = ' ';
    }
    line[length] = '\0';
    json_string(out, line);
}

/* The places are those of this file, in order. */
static void write_lines(FILE *out, FILE *file, const struct code_place *place,
                        const struct code_place *end)
{
    char *text = NULL;
    size_t capacity = 0, count = 0;
    for (uint64_t line = 1; getline(&text, &capacity, file) >= 0; line++) {
        while (place < end && (uint64_t)place->line + CONTEXT_LINES < line)
            place++;
        if (place == end)
            break;
        if (line + CONTEXT_LINES < place->line)
            continue;
        fprintf(out, "%s\"%" PRIu64 "\":", json_separator(count++), line);
        write_line(out, text);
    }
    free(text);
}

void code_write(FILE *out, struct code *code, const char *folders)
{
    struct code_place *places = code->places.items;
    if (code->places.count)
        qsort(places, code->places.count, sizeof(*places), compare_places);
    putc('[', out);
    for (size_t first = 0, end = 0, count = 0; first < code->places.count; first = end) {
        while (end < code->places.count && places[end].path == places[first].path)
            end++;
        char *path = path_find_source(places[first].path, folders);
        FILE *file = path ? fopen(path, "re") : NULL;
        if (file) {
            fprintf(out, "%s\n{\"isNewer\":%s", json_separator(count++),
                    path_modified_ns(path) > code->profiled_ns ? "true" : "false");
            json_text_member(out, "path", places[first].path);
            fputs(",\"lines\":{", out);
            write_lines(out, file, &places[first], &places[end]);
            fputs("}}", out);
            fclose(file);
        }
        free(path);
    }
    putc(']', out);
}

void code_free(struct code *code)
{
    key_table_free(&code->paths);
    free(code->places.items);
}
