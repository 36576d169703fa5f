#include "report/cli/parse.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "report/cli/flags.h"
#include "report/load/window.h"
#include "report/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_NODE_FRACTION 0.005
#define DEFAULT_EDGE_FRACTION 0.001
enum { FLAG_NAME_MAX_BYTES = 64, NEAR_MISS_MAX_EDITS = 2 };

struct parser {
    struct options *options;
    struct error *error;
    char **words; /* Those still to be parsed, up to a NULL. */
    bool perl_dialect;
    const struct flag *format_flag;
};

static const struct flag *find_flag(const char *name)
{
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++)
        if (flag->name && strcmp(flag->name, name) == 0)
            return flag;
    return NULL;
}

/* From `flag` on. */
static const struct flag *find_flag_starting(const char *start, const struct flag *flag)
{
    while (flag < flags + flag_count && !(flag->name && text_starts_with(flag->name, start)))
        flag++;
    return flag < flags + flag_count ? flag : NULL;
}

static const struct flag *find_abbreviated_flag(const char *start)
{
    const struct flag *found = find_flag_starting(start, flags);
    return found && !find_flag_starting(start, found + 1) ? found : NULL;
}

/* Levenshtein's. Both are shorter than FLAG_NAME_MAX_BYTES. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[FLAG_NAME_MAX_BYTES], length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = size_min(replaced, size_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static bool fail_unknown_flag(const char *word, const char *name, struct error *error)
{
    const struct flag *nearest = find_flag_starting(name, flags);
    const struct flag *other = nearest ? find_flag_starting(name, nearest + 1) : NULL;
    if (other && name[0])
        return FAIL(error, "unknown flag %s; it may be short for --%s or --%s", word, nearest->name,
                    other->name);
    nearest = other ? NULL : nearest;
    size_t fewest_edits = nearest ? 0 : NEAR_MISS_MAX_EDITS + 1;
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        if (!flag->name || !flag->help || flag->kind == FLAG_REFUSED)
            continue;
        size_t edits = edit_distance(name, flag->name);
        if (edits < fewest_edits && edits < strlen(name)) {
            fewest_edits = edits;
            nearest = flag;
        }
    }
    if (nearest)
        return FAIL(error, "unknown flag %s; did you mean --%s?", word, nearest->name);
    return FAIL(error, "unknown flag %s; hprof --help lists the flags", word);
}

static bool parse_switch(const char *value, bool *on, struct error *error)
{
    static const char *const spellings[][2] = {{"false", "true"}, {"0", "1"}, {"f", "t"}};
    *on = !value;
    for (size_t i = 0; value && i < COUNT_OF(spellings); i++) {
        *on = strcasecmp(value, spellings[i][true]) == 0;
        if (*on || strcasecmp(value, spellings[i][false]) == 0)
            return true;
    }
    return !value || FAIL(error, "expected true or false");
}

static bool parse_count(const char *value, long *count, struct error *error)
{
    char *end;
    errno = 0;
    *count = strtol(value, &end, 10);
    return (end != value && !*end && !errno && *count >= NODE_COUNT_UNSET) ||
           FAIL(error, "expected a whole number");
}

static bool parse_fraction(const char *value, double *fraction, struct error *error)
{
    char *end;
    *fraction = strtod(value, &end);
    return (end != value && !*end && *fraction >= 0 && *fraction <= 1) ||
           FAIL(error, "expected a number from 0 to 1");
}

static bool parse_unit(const char *value, const struct unit **unit, struct error *error)
{
    *unit = unit_find(value);
    return *unit || strcasecmp(value, "auto") == 0 || strcasecmp(value, "minimum") == 0 ||
           FAIL(error, "expected B, kB, MB, GB, TB, ns, us, ms, s, hrs or auto");
}

static bool parse_threshold(const char *value, struct threshold *threshold, struct error *error)
{
    char *suffix;
    double amount = strtod(value, &suffix);
    bool has_number = suffix != value && amount >= 0 && isfinite(amount);
    suffix += strspn(suffix, " ");
    *threshold = (struct threshold){value, amount, strcmp(suffix, "%") == 0, unit_find(suffix)};
    return (has_number && (!*suffix || threshold->is_percent || threshold->unit)) ||
           FAIL(error, "expected an amount such as 5%%, 10MB, 200ms or 1000");
}

static bool parse_symbolize_mode(const char *value, struct options *options, struct error *error)
{
    static const char *const styles[] = {
        [NAME_SHORT] = "demangle=default",
        [NAME_TEMPLATES] = "demangle=templates",
        [NAME_FULL] = "demangle=full",
        [NAME_RAW] = "demangle=none",
    };
    for (size_t style = 0; style < COUNT_OF(styles); style++) {
        if (strcasecmp(value, styles[style]) == 0) {
            options->name_style = style;
            return true;
        }
    }
    options->symbolize = strcasecmp(value, "none") != 0 && strcasecmp(value, "no") != 0;
    options->force_symbolize = strcasecmp(value, "force") == 0;
    return !options->symbolize || options->force_symbolize || strcasecmp(value, "local") == 0 ||
           strcasecmp(value, "fastlocal") == 0 ||
           FAIL(error, "expected none, local, force or demangle=none|default|templates|full");
}

/* As in pprof, colons separate several modes. */
static bool parse_symbolize(const char *value, struct options *options, struct error *error)
{
    char *modes = checked_strdup(value);
    bool ok = true;
    for (char *rest = modes; ok && rest;)
        ok = parse_symbolize_mode(strsep(&rest, ":"), options, error);
    free(modes);
    return ok;
}

static bool set_format(struct parser *parser, const struct flag *flag, const char *value)
{
    if (parser->format_flag && parser->format_flag != flag)
        return FAIL(parser->error, "--%s is already given; choose one report",
                    parser->format_flag->name);
    parser->format_flag = flag;
    /* The Perl tool's --raw is a symbolized profile. */
    bool means_proto = parser->perl_dialect && flag->choice == FORMAT_RAW;
    parser->options->format = means_proto ? FORMAT_PROTO : flag->choice;
    return !flag->value_name ||
           pattern_compile(&parser->options->subject, *value ? value : ".", parser->error);
}

static bool set_value(struct parser *parser, const struct flag *flag, const char *value)
{
    void *field = (char *)parser->options + flag->offset;
    switch (flag->kind) {
    case FLAG_FORMAT:
        return set_format(parser, flag, value);
    case FLAG_TEXT:
        *(const char **)field = *value ? value : NULL;
        return true;
    case FLAG_WORDS:
        ARRAY_PUSH((word_list *)field, value);
        return *value || FAIL(parser->error, "expected a profile");
    case FLAG_COUNT:
        return parse_count(value, field, parser->error);
    case FLAG_FRACTION:
        return parse_fraction(value, field, parser->error);
    case FLAG_PATTERN:
        return pattern_compile(field, value, parser->error);
    case FLAG_TAG_PATTERN:
        return label_pattern_compile(field, value, parser->error);
    case FLAG_MOMENT:
        return moment_parse(value, field, parser->error);
    case FLAG_DURATION:
        return moment_parse_duration(value, field, parser->error);
    case FLAG_UNIT:
        return parse_unit(value, field, parser->error);
    case FLAG_THRESHOLD:
        return parse_threshold(value, field, parser->error);
    case FLAG_SYMBOLIZE:
        return parse_symbolize(value, parser->options, parser->error);
    default:
        return true;
    }
}

/* Splits NAME=VALUE. Names are alike in any letter case, and with hyphens or underscores. */
static const char *split_word(const char *word, char name[FLAG_NAME_MAX_BYTES])
{
    size_t length = strcspn(word, "=");
    snprintf(name, FLAG_NAME_MAX_BYTES, "%.*s", (int)length, word);
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
    return word[length] ? word + length + 1 : NULL;
}

static bool apply_flag(struct parser *parser, const struct flag *flag, const char *value)
{
    if (flag->kind == FLAG_ALIAS) {
        bool on;
        if (!parse_switch(value, &on, parser->error))
            return false;
        if (!on)
            return true;
        char name[FLAG_NAME_MAX_BYTES];
        value = split_word(flag->means, name);
        flag = find_flag(name);
    }
    if (flag->value_name) {
        if (!value && !*parser->words)
            return FAIL(parser->error, "needs a value: --%s=%s", flag->name, flag->value_name);
        return set_value(parser, flag, value ? value : *parser->words++);
    }

    bool on;
    if (!parse_switch(value, &on, parser->error))
        return false;
    void *field = (char *)parser->options + flag->offset;
    if (flag->kind == FLAG_SWITCH)
        *(bool *)field = on;
    else if (flag->kind == FLAG_CHOICE && on)
        *(unsigned *)field = flag->choice;
    else if (flag->kind == FLAG_FORMAT && on)
        return set_format(parser, flag, "");
    return true;
}

static bool parse_flag(struct parser *parser, const char *word)
{
    char name[FLAG_NAME_MAX_BYTES];
    const char *value = split_word(word + (word[1] == '-' ? 2 : 1), name);
    const struct flag *flag = find_flag(name);
    if (!flag && !value && text_starts_with(name, "no")) {
        const char *negated = name + strlen("no");
        flag = find_flag(negated + (*negated == '_'));
        flag = flag && !flag->value_name ? flag : NULL;
        value = flag ? "false" : NULL;
    }
    if (!flag && parser->perl_dialect)
        flag = find_abbreviated_flag(name);

    if (!flag)
        return fail_unknown_flag(word, name, parser->error);
    if (flag->kind == FLAG_REFUSED)
        return FAIL(parser->error, "--%s is not supported: %s", flag->name, flag->help);
    if (apply_flag(parser, flag, value))
        return true;
    error_name_subject(parser->error, word);
    return false;
}

static bool check_combination(const struct options *options, struct error *error)
{
    bool compares = options->base.count || options->diff_base.count;
    if (options->help || options->version)
        return true;
    if (!options->arguments.count)
        return FAIL(error, "no profile given; try hprof --text PROFILE, or hprof --help");
    if (options->base.count && options->diff_base.count)
        return FAIL(error, "choose one of --base and --diff_base");
    if (!compares && (options->threshold.is_percent || options->normalize))
        return FAIL(error, "--%s needs --base or --diff_base",
                    options->normalize ? "normalize" : "threshold with a percentage");
    if (options->format == FORMAT_WASTE && compares)
        return FAIL(error, "--waste takes no base; compare one kind, as with --temporary_objects");
    if (options->older_than_ns && options->sample_index && !strstr(options->sample_index, "inuse_"))
        return FAIL(error, "--older_than applies to blocks in use, not to %s",
                    options->sample_index);
    if (options->growth && options->threshold.text)
        return FAIL(error, "--growth has no gate; pass the earlier dump as --base instead");
    if (options->window.since_ns > options->window.until_ns)
        return FAIL(error, "--since is later than --until");
    if (options->growth && (compares || options->leaks || options->format != FORMAT_TEXT))
        return FAIL(error, "--growth is a text report of its own; drop the other report or base");
    return true;
}

/* Exports keep every frame. So do reports on a function or address that the user picks. */
static bool shows_whole_stacks(const struct options *options)
{
    enum format format = options->format;
    return options->all_frames || options->granularity == BY_ADDRESS || format == FORMAT_TRACES ||
           format == FORMAT_RAW || format == FORMAT_COLLAPSED || format == FORMAT_CALLGRIND ||
           format == FORMAT_PROTO || format == FORMAT_LIST || format == FORMAT_PEEK;
}

static bool shows_interpreter(const struct options *options)
{
    return options->all_frames || options->granularity == BY_ADDRESS ||
           options->format == FORMAT_RAW || options->format == FORMAT_PROTO;
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    *options = (struct options){
        .window = WINDOW_ALL_TIME,
        .trim = true,
        .symbolize = true,
        .node_count = NODE_COUNT_UNSET,
        .node_fraction = DEFAULT_NODE_FRACTION,
        .edge_fraction = DEFAULT_EDGE_FRACTION,
    };
    const char *tool = argc ? path_base_name(argv[0]) : "";
    struct parser parser = {
        .options = options,
        .error = error,
        .words = argc ? argv + 1 : argv,
        .perl_dialect = strcmp(tool, "pprof") == 0 || strcmp(tool, "google-pprof") == 0,
    };
    for (bool flags_ended = false; *parser.words;) {
        const char *word = *parser.words++;
        if (flags_ended || word[0] != '-' || !word[1])
            ARRAY_PUSH(&options->arguments, word);
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (!parse_flag(&parser, word))
            return false;
    }
    if (options->leaks && !options->sample_index)
        options->sample_index = "leaked_space";
    if (options->format == FORMAT_WASTE && !options->sample_index)
        options->sample_index = "alloc_objects";
    if (options->format == FORMAT_RESIDENT && !options->sample_index)
        options->sample_index = "pinned_space";
    options->filters.tidies = !shows_whole_stacks(options);
    /* The list of leaks must agree with the one printed at exit. */
    options->filters.keeps_wrappers = options->format == FORMAT_TEXT && options->leaks;
    if (options->python_view == PYTHON_VIEW_MIXED && shows_interpreter(options))
        options->python_view = PYTHON_VIEW_ALL;
    return check_combination(options, error);
}

void options_free(struct options *options)
{
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        void *field = (char *)options + flag->offset;
        if (flag->kind == FLAG_PATTERN)
            pattern_free(field);
        else if (flag->kind == FLAG_TAG_PATTERN)
            label_pattern_free(field);
        else if (flag->kind == FLAG_WORDS)
            free(((word_list *)field)->items);
    }
    pattern_free(&options->subject);
    free(options->arguments.items);
}
