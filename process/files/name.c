#include "process/files/name.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/tool_protocol.h"

#include <stdio.h>
#include <string.h>

enum { MAX_DIGITS = 9, TAG_BYTES = 24 };

static const struct {
    int min_digits;
    unsigned first;
    const char *suffix;
} forms[] = {
    [NUMBERING_TOGGLED] = {1, 0, ""},
    [NUMBERING_CPU] = {4, 1, CPU_SUFFIX},
    [NUMBERING_HEAP] = {4, 1, HEAP_SUFFIX},
};

struct builder {
    char *text;
    size_t length; /* may pass the capacity */
};

static void append(struct builder *builder, const char *text, size_t length)
{
    if (builder->length + length < PATH_MAX)
        *(char *)mempcpy(builder->text + builder->length, text, length) = '\0';
    builder->length += length;
}

static void append_text(struct builder *builder, const char *text)
{
    append(builder, text, strlen(text));
}

static bool fits(const struct builder *builder)
{
    if (builder->length + NAME_SPARE_BYTES < PATH_MAX)
        return true;
    builder->text[0] = '\0';
    return false;
}

bool name_make_pattern(char pattern[PATH_MAX], const char *name, const char *suffix)
{
    struct builder builder = {.text = pattern};
    char folder[PATH_MAX];
    if (name[0] != '/' && file_working_folder(folder)) {
        for (const char *at = folder; *at; at++)
            append(&builder, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
        append_text(&builder, folder[1] ? "/" : "");
    }
    append_text(&builder, name);
    append_text(&builder, suffix);
    if (fits(&builder))
        return true;
    message_print("cannot write %.200s...: the path is too long", name);
    return false;
}

bool name_has_pid(const char *pattern)
{
    for (; (pattern = strchr(pattern, '%')) && pattern[1]; pattern += 2) {
        if (pattern[1] == 'p')
            return true;
    }
    return false;
}

/* Not gmtime_r, which takes the lock of the time zone. */
void name_format_time(char text[NAME_TIME_BYTES], int64_t time_ns)
{
    enum { MINUTE = 60, HOUR = 3600, DAY = 86400, YEAR_DAYS = 365, FEBRUARY = 1 };
    static const unsigned month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    uint64_t seconds = time_ns > 0 ? (uint64_t)(time_ns / NS_PER_SECOND) : 0;
    unsigned day = (unsigned)(seconds / DAY), rest = seconds % DAY, year = 1970, month = 0;
    for (; day >= YEAR_DAYS + (unsigned)__isleap(year); year++)
        day -= YEAR_DAYS + __isleap(year);
    for (; day >= month_days[month] + (month == FEBRUARY && __isleap(year)); month++)
        day -= month_days[month] + (month == FEBRUARY && __isleap(year));
    snprintf(text, NAME_TIME_BYTES, "%04u%02u%02u-%02u%02u%02u", year % 10000, month + 1, day + 1,
             rest / HOUR, rest % HOUR / MINUTE, rest % MINUTE);
}

bool name_make_stem(char stem[PATH_MAX], const char *pattern, struct name_tag tag,
                    int64_t run_start_ns)
{
    struct builder builder = {.text = stem};
    char pid[TAG_BYTES], time[NAME_TIME_BYTES], host[OS_HOST_NAME_BYTES];
    snprintf(pid, sizeof pid, tag.repeat ? "%u-%u" : "%u", tag.pid, tag.repeat);
    stem[0] = '\0';
    for (const char *at = pattern; *at; at++) {
        switch (*at == '%' ? at[1] : 0) {
        case 'p':
            append_text(&builder, pid);
            break;
        case 'h':
            os_host_name(host);
            for (const char *letter = host; *letter; letter++)
                append(&builder, *letter == '/' ? "_" : letter, 1);
            break;
        case 't':
            name_format_time(time, run_start_ns);
            append_text(&builder, time);
            break;
        case '%':
            append_text(&builder, "%");
            break;
        default:
            append(&builder, at, 1);
            continue;
        }
        at++;
    }
    if (tag.pid && !name_has_pid(pattern)) {
        append_text(&builder, "_");
        append_text(&builder, pid);
    }
    return fits(&builder) && stem[0];
}

void name_make_path(char path[PATH_MAX], const char *stem, enum numbering numbering,
                    unsigned number)
{
    if (numbering == NUMBERING_NONE)
        snprintf(path, PATH_MAX, "%s", stem);
    else
        snprintf(path, PATH_MAX, "%s.%0*u%s", stem, forms[numbering].min_digits,
                 number - 1 + forms[numbering].first, forms[numbering].suffix);
}

/* Only as printf would write it. Returns what follows, or NULL. */
static const char *read_digits(const char *text, int min_digits, unsigned *number)
{
    int digits = (int)strspn(text, "0123456789");
    if (digits < min_digits || digits > MAX_DIGITS || (digits > min_digits && text[0] == '0'))
        return NULL;
    for (*number = 0; digits--; text++)
        *number = *number * 10 + (unsigned)(*text - '0');
    return text;
}

bool name_read_number(const char *rest, enum numbering numbering, unsigned *number)
{
    *number = 1;
    if (numbering == NUMBERING_NONE)
        return !rest[0];
    rest = rest[0] == '.' ? read_digits(rest + 1, forms[numbering].min_digits, number) : NULL;
    *number += 1 - forms[numbering].first;
    return rest && !strcmp(rest, forms[numbering].suffix);
}

const char *name_read_tag(const char *text, struct name_tag *tag)
{
    *tag = (struct name_tag){0};
    text = read_digits(text, 1, &tag->pid);
    if (!text || !tag->pid)
        return NULL;
    return (text[0] == '-' ? read_digits(text + 1, 1, &tag->repeat) : NULL) ?: text;
}
