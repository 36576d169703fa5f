#include "report/commands/export/request.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "report/commands/export/upload.h"
#include "report/util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Pyroscope's default limits. */
enum { PYROSCOPE_SAMPLES_MAX = 16000, PYROSCOPE_PLAIN_BYTES_MAX = 4 * MIB };

static const char *const time_types[] = {"samples", "cpu", "wall", NULL};
static const char *const alloc_types[] = {"alloc_objects", "alloc_space", NULL};
static const char *const in_use_types[] = {"inuse_objects", "inuse_space", NULL};

struct request {
    FILE *out;
    enum server server;
    const struct profile *profile;
    const word_list *user_labels;
    struct key_table label_names; /* Of the series under way. */
    size_t series_count;
};

bool request_takes(const struct profile *profile, const char *path)
{
    /* Outside continuous mode, each request rewrites one CPU profile from its start. */
    return !profile_has_reason(profile, "checkpoint") &&
           (profile_is_heap(profile) || !profile_has_reason(profile, "request") ||
            text_ends_with(path, ".cpu"));
}

/* Otherwise the next dump counts the same allocations again. */
static bool ends_its_allocations(const struct profile *profile)
{
    return profile_fact(profile, "resets") || profile_has_reason(profile, "exit") ||
           profile_has_reason(profile, "signal") || profile_has_reason(profile, "exec");
}

static void put_json_text(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    fputc('"', out);
    for (const char *letter = printable; *letter; letter++) {
        if (*letter == '"' || *letter == '\\')
            fputc('\\', out);
        fputc(*letter, out);
    }
    fputc('"', out);
    free(printable);
}

static void put_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { GROUP_BYTES = 3, GROUP_DIGITS = 4, DIGIT_BITS = 6 };
    for (size_t start = 0; start < size; start += GROUP_BYTES) {
        uint32_t group = 0;
        for (size_t i = 0; i < GROUP_BYTES; i++)
            group = group << CHAR_BIT | (start + i < size ? bytes[start + i] : 0);
        for (size_t i = 0; i < GROUP_DIGITS; i++) {
            size_t digit = (group >> (GROUP_DIGITS - 1 - i) * DIGIT_BITS) % (1 << DIGIT_BITS);
            fputc(start + i <= size ? digits[digit] : '=', out);
        }
    }
}

/* The first value of a name stands: both servers refuse a name that comes twice. */
static void put_label(struct request *request, const char *name, const char *value)
{
    size_t count = request->label_names.keys.count;
    if (!value || !*value || key_table_add(&request->label_names, name, strlen(name)) != count)
        return;
    fputs(count ? ",{\"name\":" : "{\"name\":", request->out);
    put_json_text(request->out, name);
    fputs(",\"value\":", request->out);
    put_json_text(request->out, value);
    fputc('}', request->out);
}

static const char *service_of(const struct profile *profile)
{
    const struct label *label =
        profile->samples.count ? sample_find_label(profile->samples.items, "service") : NULL;
    if (label && *label->text)
        return label->text;
    const char *program = profile->mappings.count ? profile->mappings.items[0].path : "";
    return *program ? path_base_name(program) : "unknown";
}

static void put_labels(struct request *request, const char *series_name)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    put_label(request, "__name__", series_name);
    /* Or Pyroscope would take the allocations for running totals, and subtract the last ones. */
    if (request->server == SERVER_PYROSCOPE)
        put_label(request, "__delta__", "false");
    ARRAY_EACH (label, request->user_labels) {
        char *value = checked_strdup(*label), *name = strsep(&value, "=");
        put_label(request, name, value);
        free(name);
    }
    put_label(request, "service_name", service_of(request->profile));
    put_label(request, "instance", host);
    /* In one series, two processes' heaps would read as one that jumps up and down. */
    if (profile_is_heap(request->profile))
        put_label(request, "pid", profile_fact(request->profile, "pid"));
    key_table_free(&request->label_names);
    request->label_names = (struct key_table){0};
}

static bool put_series(struct request *request, const char *name, struct upload_shape shape,
                       struct error *error)
{
    bool is_parca = request->server == SERVER_PARCA;
    shape.most_samples = is_parca ? SIZE_MAX : PYROSCOPE_SAMPLES_MAX;
    shape.most_plain_bytes = is_parca ? SIZE_MAX : PYROSCOPE_PLAIN_BYTES_MAX;
    size_t size;
    void *bytes = upload_encode(request->profile, shape, &size, error);
    if (!bytes)
        return false;
    fprintf(request->out, "%s{\"labels\":%s[", request->series_count++ ? "," : "",
            is_parca ? "{\"labels\":" : "");
    put_labels(request, name);
    fprintf(request->out, "]%s,\"samples\":[{\"rawProfile\":\"", is_parca ? "}" : "");
    put_base64(request->out, bytes, size);
    fputs("\"}]}", request->out);
    free(bytes);
    return true;
}

/* Parca adds up whatever has a duration, so the heap in use goes apart, as of an instant. */
static bool put_heap(struct request *request, struct error *error)
{
    return (!ends_its_allocations(request->profile) ||
            put_series(request, "memory", (struct upload_shape){.types = alloc_types}, error)) &&
           put_series(request, "memory",
                      (struct upload_shape){.types = in_use_types, .is_instant = true}, error);
}

static bool put_time(struct request *request, struct error *error)
{
    bool is_wall = profile_find_type(request->profile, "wall") != NO_INDEX;
    if (!is_wall && profile_find_type(request->profile, "cpu") == NO_INDEX)
        return FAIL(error, "is neither a CPU profile nor a heap dump");
    return put_series(request, is_wall ? "wall" : "process_cpu",
                      (struct upload_shape){.types = time_types}, error);
}

bool request_write(FILE *out, enum server server, const struct profile *profile,
                   const word_list *labels, struct error *error)
{
    struct request request = {out, server, profile, .user_labels = labels};
    fputs("{\"series\":[", out);
    bool ok = (profile_is_heap(profile) ? put_heap : put_time)(&request, error);
    fputs("]}\n", out);
    return ok;
}
