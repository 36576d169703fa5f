#include "base/setting_value.h"

#include "base/numbers.h"

#include <signal.h>
#include <string.h>

#define TIB (GIB * KIB)
/* Leaves room to add a setting to a counter. */
#define MAX_VALUE 0x1p62
/* People write the largest integer to mean "never". */
#define MAX_WRITTEN_VALUE 0x1p64

static const struct named_value no_units[] = {{"", 1}, {NULL, 0}};
static const struct named_value count_units[] = {
    {"", 1}, {"hz", 1}, {"k", 1000}, {"khz", 1000}, {NULL, 0}};
static const struct named_value size_units[] = {
    {"", 1},     {"b", 1},    {"k", KIB},   {"kb", KIB},  {"ki", KIB}, {"kib", KIB}, {"m", MIB},
    {"mb", MIB}, {"mi", MIB}, {"mib", MIB}, {"g", GIB},   {"gb", GIB}, {"gi", GIB},  {"gib", GIB},
    {"t", TIB},  {"tb", TIB}, {"ti", TIB},  {"tib", TIB}, {NULL, 0},
};
static const struct named_value time_units[] = {
    {"", NS_PER_SECOND},
    {"ms", NS_PER_MS},
    {"s", NS_PER_SECOND},
    {"m", 60 * NS_PER_SECOND},
    {"min", 60 * NS_PER_SECOND},
    {"h", 3600 * NS_PER_SECOND},
    {NULL, 0},
};
static const struct named_value flags[] = {
    {"", true},    {"1", true},   {"t", true},    {"true", true}, {"y", true},
    {"yes", true}, {"on", true},  {"0", false},   {"f", false},   {"false", false},
    {"n", false},  {"no", false}, {"off", false}, {NULL, 0},
};

static struct text skip(struct text text, size_t bytes)
{
    return (struct text){text.start + bytes, text.length - bytes};
}

static bool is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

struct text text_trim(struct text text)
{
    while (text.length && is_space(text.start[0]))
        text = skip(text, 1);
    while (text.length && is_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

struct text text_next_item(const char **list)
{
    struct text item = {*list, strcspn(*list, ",")};
    *list += item.length + (item.start[item.length] == ',');
    return text_trim(item);
}

uint32_t text_hash(const char *text)
{
    const uint32_t fnv_basis = 2166136261U, fnv_prime = 16777619U;
    uint32_t hash = fnv_basis;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * fnv_prime;
    return hash;
}

static bool starts_with(struct text text, const char *word)
{
    for (size_t i = 0; word[i]; i++) {
        if (i == text.length || ascii_upper(text.start[i]) != ascii_upper(word[i]))
            return false;
    }
    return true;
}

static bool is_word(struct text text, const char *word)
{
    return text.length == strlen(word) && starts_with(text, word);
}

bool setting_value_choice(struct text text, const struct named_value *choices, int64_t *value)
{
    for (; choices->name; choices++) {
        if (is_word(text, choices->name)) {
            *value = choices->value;
            return true;
        }
    }
    return false;
}

bool setting_value_flag(struct text text, bool *flag)
{
    int64_t value;
    if (!setting_value_choice(text, flags, &value))
        return false;
    *flag = value;
    return true;
}

/* Not strtod, which follows the locale and may run before libc has set one up. */
static bool parse_with_unit(struct text text, const struct named_value *units, double *number)
{
    bool negative = starts_with(text, "-"), in_fraction = false, any_digit = false;
    double digits = 0, divisor = 1;
    for (text = skip(text, negative); text.length; text = skip(text, 1)) {
        char letter = text.start[0];
        if (letter == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (letter < '0' || letter > '9')
            break;
        digits = digits * 10 + (letter - '0');
        divisor *= in_fraction ? 10 : 1;
        any_digit = true;
    }
    int64_t unit;
    if (!any_digit || !setting_value_choice(text_trim(text), units, &unit))
        return false;
    /* To many people 1.000 is a thousand, and half a byte would pass for 0, which means off. */
    if (in_fraction && unit == 1 && units != no_units)
        return false;
    double magnitude = digits * (double)unit / divisor;
    *number = (negative ? -1 : 1) * (magnitude < MAX_VALUE ? magnitude : MAX_VALUE);
    return magnitude <= MAX_WRITTEN_VALUE;
}

static bool parse_rounded(struct text text, const struct named_value *units, int64_t *result)
{
    double number;
    if (!parse_with_unit(text, units, &number))
        return false;
    *result = (int64_t)number;
    return true;
}

bool setting_value_count(struct text text, int64_t *count)
{
    double number;
    if (!parse_with_unit(text, count_units, &number) || number != (double)(int64_t)number)
        return false;
    *count = (int64_t)number;
    return true;
}

bool setting_value_size(struct text text, int64_t *bytes)
{
    return parse_rounded(text, size_units, bytes);
}

bool setting_value_duration_ns(struct text text, int64_t *ns)
{
    return parse_rounded(text, time_units, ns);
}

bool setting_value_decimal(struct text text, double *number)
{
    double parsed;
    if (!parse_with_unit(text, no_units, &parsed) || parsed < 0)
        return false;
    *number = parsed;
    return true;
}

bool setting_value_label(struct text text, struct text *key, struct text *value)
{
    const char *equals = memchr(text.start, '=', text.length);
    if (!equals)
        return false;
    size_t key_length = (size_t)(equals - text.start);
    *key = text_trim((struct text){text.start, key_length});
    *value = text_trim(skip(text, key_length + 1));
    return key->length && value->length;
}

static int64_t signal_named(struct text text)
{
    if (starts_with(text, "SIG"))
        text = skip(text, strlen("SIG"));
    for (int number = 1; number < NSIG; number++) {
        const char *name = sigabbrev_np(number);
        if (name && is_word(text, name))
            return number;
    }
    return 0;
}

bool setting_value_signal(struct text text, int64_t *number)
{
    int64_t parsed = signal_named(text);
    if (!parsed && !setting_value_count(text, &parsed))
        return false;
    bool is_libcs = parsed > SIGSYS && parsed < SIGRTMIN;
    /* A handler that returns from one of these would turn a crash into an endless loop. */
    bool is_fault = parsed == SIGSEGV || parsed == SIGBUS || parsed == SIGILL || parsed == SIGFPE;
    if (parsed < 1 || parsed >= NSIG || parsed == SIGKILL || parsed == SIGSTOP || is_libcs ||
        is_fault)
        return false;
    *number = parsed;
    return true;
}
