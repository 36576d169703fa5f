#include "sampler/python/functions.h"

#include "base/numbers.h"
#include "base/own_memory.h"
#include "sampler/python/hash.h"
#include "sampler/python/module_name.h"
#include "sampler/stack/loss.h"

#include <limits.h>

/* A program that generates code without end must leave room for native frames. */
enum { MAX_FUNCTIONS = 64 * 1024, MAX_LINES = 192 * 1024, BUCKET_COUNT = 4096 };
/* And it must leave room for the functions of files. */
enum { MAX_GENERATED_FUNCTIONS = MAX_FUNCTIONS / 4 };
enum { MAX_NAME_BYTES = 1024 };
#define TEXT_CHUNK_BYTES (64 * KIB)
#define MAX_TEXT_BYTES (16 * MIB)

enum { FUNCTION_OTHERS, FUNCTION_FIRST_ENTRY };

struct python_function {
    uint64_t key;
    uint32_t next; /* in its bucket */
    struct python_source source;
};

static struct own_table functions;
static atomic_uint functions_used = FUNCTION_FIRST_ENTRY, lines_used, generated_used;
static atomic_bool has_lost_names;
static _Atomic uint32_t buckets[BUCKET_COUNT];

static void *_Atomic text_chunks[MAX_TEXT_BYTES / TEXT_CHUNK_BYTES];
static atomic_size_t text_used;

static const struct python_function *function_at(uint32_t index)
{
    static const struct python_function others = {
        .source = {.name = "[other Python functions]", .file = ""}};
    return index == FUNCTION_OTHERS ? &others : own_table_at(&functions, index, sizeof others);
}

const struct python_source *python_source_of(const struct frame *frame)
{
    return &function_at(frame->python.function)->source;
}

/* A text that would straddle two chunks is put in the next place instead. */
static const char *keep_text(const char *text)
{
    size_t bytes = strlen(text) + 1, at = 0;
    do
        at = atomic_fetch_add(&text_used, bytes);
    while (at % TEXT_CHUNK_BYTES + bytes > TEXT_CHUNK_BYTES);
    char *chunk = at < MAX_TEXT_BYTES
                      ? own_memory_map_once(&text_chunks[at / TEXT_CHUNK_BYTES], TEXT_CHUNK_BYTES)
                      : NULL;
    return chunk ? memcpy(chunk + at % TEXT_CHUNK_BYTES, text, bytes) : NULL;
}

/* Racing threads may each add the same function. Reports merge equal names. */
static uint32_t add_function(const struct python_code *code, uint64_t key)
{
    char file[PATH_MAX], name[MAX_NAME_BYTES];
    python_text_copy(code->file, file, sizeof file);
    bool is_generated = file[0] == '<'; /* as in <string> and <template> */
    if (is_generated && generated_used >= MAX_GENERATED_FUNCTIONS)
        return FUNCTION_OTHERS;
    generated_used += is_generated;
    size_t length = python_module_name(file, name, sizeof name / 2);
    name[length++] = '.';
    python_text_copy(code->name, name + length, sizeof name - length);
    struct python_function copy = {key, 0, {keep_text(name), keep_text(file), code->first_line, 0}};
    uint32_t index = copy.source.name && copy.source.file
                         ? own_table_add(&functions, &functions_used, MAX_FUNCTIONS, sizeof copy)
                         : FUNCTION_OTHERS;
    if (index == FUNCTION_OTHERS)
        return index;
    struct python_function *function = own_table_at(&functions, index, sizeof copy);
    *function = copy;
    function->source.number = index;
    /* Pairs with find_function. */
    while (!atomic_compare_exchange_weak_explicit(&buckets[key % BUCKET_COUNT], &function->next,
                                                  index, memory_order_release,
                                                  memory_order_relaxed)) {
    }
    return index;
}

struct addition {
    const struct python_code *code;
    uint64_t key;
    uint32_t function;
};

static void add_function_aside(void *argument)
{
    struct addition *addition = argument;
    addition->function = add_function(addition->code, addition->key);
}

static uint32_t find_function(const struct python_code *code)
{
    uint64_t key = python_code_hash_names(code);
    /* Pairs with add_function. */
    uint32_t index = atomic_load_explicit(&buckets[key % BUCKET_COUNT], memory_order_acquire);
    while (index != FUNCTION_OTHERS && function_at(index)->key != key)
        index = function_at(index)->next;
    struct addition addition = {code, key, index};
    if (index == FUNCTION_OTHERS && functions_used < MAX_FUNCTIONS)
        stack_loss_try_aside(add_function_aside, &addition);
    return addition.function;
}

struct source_line {
    uint32_t function;
    int32_t line;
};

/* Remembers recent code objects. Whoever finds an entry busy does without. */
static struct source_line find_line(const struct python_layout *layout,
                                    const struct python_code *code, intptr_t instruction)
{
    enum { RECENT_COUNT = 512 };
    static struct recent_code {
        atomic_bool is_busy;
        uint32_t function;
        uint64_t identity;
        struct python_line_cursor cursor;
    } recents[RECENT_COUNT];
    struct recent_code spare = {0}, *recent = &recents[hash_mix(code->identity) % RECENT_COUNT];
    /* Pairs with the store below. */
    if (!code->identity || atomic_exchange_explicit(&recent->is_busy, true, memory_order_acquire))
        recent = &spare;
    if (recent == &spare || recent->identity != code->identity) {
        recent->identity = code->identity;
        recent->function = find_function(code);
        recent->cursor = (struct python_line_cursor){0};
    }
    struct source_line found = {recent->function,
                                python_code_line(layout, code, instruction, &recent->cursor)};
    atomic_store_explicit(&recent->is_busy, false, memory_order_release);
    return found;
}

bool python_functions_are_many(void)
{
    return functions_used > MAX_FUNCTIONS / 2 || lines_used > MAX_LINES / 2 ||
           text_used > MAX_TEXT_BYTES / 2;
}

bool python_functions_have_lost_names(void)
{
    return has_lost_names;
}

/* No code lies at an address with the top bit set. */
static struct frame frame_at(uint32_t function, int32_t line)
{
    enum { FUNCTION_SHIFT = 32, LINES_APART = 40503 };
    static const uintptr_t not_code = ~(UINTPTR_MAX >> 1);
    /* The table of frames hashes the low half, so that depends on the function too. */
    uint32_t low = (uint32_t)line + function * LINES_APART;
    return (struct frame){.address = not_code | (uintptr_t)function << FUNCTION_SHIFT | low,
                          .python = {function, line},
                          .kind = RULE_MISSING,
                          .is_python = true};
}

const struct frame *python_frame_of(const struct python_layout *layout,
                                    const struct python_code *code, intptr_t instruction)
{
    struct source_line at = find_line(layout, code, instruction);
    struct frame wanted = frame_at(at.function, at.function == FUNCTION_OTHERS ? 0 : at.line);
    const struct frame *frame = frames_find(frame_table, wanted.address);
    if (!frame && lines_used >= MAX_LINES) {
        wanted = frame_at(FUNCTION_OTHERS, 0);
        frame = frames_find(frame_table, wanted.address);
    }
    if (frame && frame->is_python)
        return frame;
    lines_used++;
    if (wanted.python.function == FUNCTION_OTHERS)
        has_lost_names = true;
    return frames_add(&wanted);
}
