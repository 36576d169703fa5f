/* Reads gperftools' binary CPU profile: a header, records of `count, depth, address...`, a trailer
 * and the memory map. Words have the size and byte order of the machine that wrote them. */
#include "base/compiler.h"
#include "report/read/legacy.h"

#include <limits.h>
#include <string.h>

enum { HEADER_ZERO, HEADER_LENGTH, HEADER_VERSION, HEADER_PERIOD_US, HEADER_PADDING, HEADER_WORDS };
enum { RECORD_COUNT, RECORD_DEPTH, RECORD_STACK };
enum { HEADER_WORDS_AFTER_LENGTH = HEADER_WORDS - HEADER_VERSION };

struct words {
    struct bytes bytes;
    size_t word_bytes;
    bool big_endian;
};

static uint64_t word_at(const struct words *words, size_t index)
{
    const uint8_t *bytes = words->bytes.start + index * words->word_bytes;
    uint64_t word = 0;
    for (size_t i = 0; i < words->word_bytes; i++)
        word = word << CHAR_BIT | bytes[words->big_endian ? i : words->word_bytes - 1 - i];
    return word;
}

static size_t word_count(const struct words *words)
{
    return words->bytes.size / words->word_bytes;
}

static bool find_layout(struct bytes input, struct words *words)
{
    const struct words layouts[] = {
        {input, sizeof(uint64_t), false},
        {input, sizeof(uint64_t), true},
        {input, sizeof(uint32_t), false},
        {input, sizeof(uint32_t), true},
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        *words = layouts[i];
        if (word_count(words) > HEADER_VERSION && !word_at(words, HEADER_ZERO) &&
            word_at(words, HEADER_LENGTH) == HEADER_WORDS_AFTER_LENGTH &&
            !word_at(words, HEADER_VERSION))
            return true;
    }
    return false;
}

bool legacy_cpu_recognize(struct bytes input)
{
    struct words words;
    return find_layout(input, &words);
}

/* Checks the records' lengths, and finds the trailer and the word after it. */
static bool find_trailer(const struct words *words, size_t *trailer, size_t *end,
                         struct error *error)
{
    for (size_t at = HEADER_WORDS; at + RECORD_STACK < word_count(words); at = *end) {
        uint64_t depth = word_at(words, at + RECORD_DEPTH);
        if (depth > READ_MAX_DEPTH)
            return FAIL_TOO_DEEP(error);
        *trailer = at;
        *end = at + RECORD_STACK + depth;
        if (!word_at(words, at + RECORD_COUNT) && depth == 1 && !word_at(words, at + RECORD_STACK))
            return true;
    }
    return FAIL(error, "the file is cut short: gperftools completes a CPU profile only when the "
                       "program exits normally");
}

static void read_stack(struct legacy_builder *builder, const struct words *words, size_t first,
                       size_t depth)
{
    builder->addresses.count = 0;
    for (size_t i = 0; i < depth; i++) {
        uint64_t address = word_at(words, first + i);
        /* Unwinding from the signal handler can yield the interrupted address once more. */
        if (i == 1 && address == builder->addresses.items[0])
            continue;
        ARRAY_PUSH(&builder->addresses, i ? address - 1 : address);
    }
}

static bool read_records(struct legacy_builder *builder, const struct words *words, size_t trailer,
                         struct error *error)
{
    for (size_t at = HEADER_WORDS; at < trailer;) {
        int64_t count = value_round((double)word_at(words, at + RECORD_COUNT));
        size_t depth = word_at(words, at + RECORD_DEPTH);
        read_stack(builder, words, at + RECORD_STACK, depth);
        int64_t values[] = {count, value_scale(count, (double)builder->profile->period)};
        if (!legacy_add_sample(builder, 0, (struct sample){.values = values}, error))
            return false;
        at += RECORD_STACK + depth;
    }
    return true;
}

bool legacy_cpu_read(struct profile *profile, struct bytes input, struct error *error)
{
    struct words words;
    size_t trailer, end;
    find_layout(input, &words);
    if (!find_trailer(&words, &trailer, &end, error))
        return false;

    profile_add_type(profile, "samples", "count");
    profile_add_type(profile, "cpu", "nanoseconds");
    profile->period_type = profile->types.items[1];
    profile->period = value_round((double)word_at(&words, HEADER_PERIOD_US) * NS_PER_US);
    if (!profile->period)
        return FAIL(error, "the profile is damaged: its sampling period is zero");

    struct legacy_builder builder = {.profile = profile};
    bool ok = legacy_read_maps(&builder, bytes_after(input, end * words.word_bytes), error) &&
              read_records(&builder, &words, trailer, error);
    return legacy_finish(&builder, ok, error);
}
