#include "sampler/python/variables.h"

#include "base/own_array.h"
#include "sampler/python/chain.h"
#include "sampler/python/code.h"
#include "sampler/python/objects.h"

#include <stdio.h>
#include <string.h>

enum { WORD_BYTES = sizeof(uintptr_t), NAME_BYTES = 256, PATH_BYTES = 3 * NAME_BYTES };

/* The first is the place of a key. */
struct entries {
    uintptr_t table, first, end;
    size_t step_bytes;
};

static bool find_entries(struct python_reader *reader, uintptr_t dict, struct entries *entries)
{
    enum { MOST_LOG_INDEX_BYTES = 30 };
    if (!python_is_object(reader, dict, reader->interpreter->dict_type_name,
                          PYTHON_DICT_KEYS + WORD_BYTES))
        return false;
    uintptr_t table = python_word(dict, PYTHON_DICT_KEYS);
    if (!python_can_read(reader, table, PYTHON_KEYS_INDICES) ||
        python_byte(table, PYTHON_KEYS_LOG_INDEX_BYTES) > MOST_LOG_INDEX_BYTES)
        return false;
    size_t index_bytes = (size_t)1 << python_byte(table, PYTHON_KEYS_LOG_INDEX_BYTES);
    size_t count = python_word(table, PYTHON_KEYS_ENTRY_COUNT);
    size_t hash_bytes = python_byte(table, PYTHON_KEYS_KIND) ? 0 : WORD_BYTES;
    entries->table = table;
    entries->step_bytes = hash_bytes + (size_t)2 * WORD_BYTES;
    entries->first = table + PYTHON_KEYS_INDICES + index_bytes + hash_bytes;
    entries->end = entries->first + count * entries->step_bytes - hash_bytes;
    return count && count <= index_bytes &&
           python_can_read(reader, entries->first, entries->end - entries->first);
}

static void copy_string(struct python_reader *reader, uintptr_t object, char text[NAME_BYTES])
{
    python_text_copy(python_string_read(reader, object), text, NAME_BYTES);
}

static uintptr_t find_value(struct python_reader *reader, const struct entries *entries,
                            const char *wanted)
{
    for (uintptr_t at = entries->first; at < entries->end; at += entries->step_bytes) {
        char name[NAME_BYTES];
        copy_string(reader, python_word(at, 0), name);
        if (!strcmp(name, wanted))
            return python_word(at, WORD_BYTES);
    }
    return 0;
}

void python_each_global(struct python_reader *reader, uintptr_t block, size_t bytes,
                        python_variable_visitor *visit, void *context)
{
    uintptr_t object =
        reader->interpreter->layout->frame_locals ? python_module_in(reader, block, bytes) : 0;
    struct entries entries;
    if (!object || !find_entries(reader, python_word(object, PYTHON_MODULE_DICT), &entries))
        return;
    char module[NAME_BYTES], name[NAME_BYTES], path[PATH_BYTES];
    copy_string(reader, find_value(reader, &entries, "__name__"), module);
    visit(&(struct python_variable){PYTHON_GLOBALS, module, entries.table, entries.end}, context);
    for (uintptr_t at = entries.first; at < entries.end; at += entries.step_bytes) {
        if (!python_word(at, WORD_BYTES))
            continue;
        copy_string(reader, python_word(at, 0), name);
        snprintf(path, sizeof path, "%s.%s", module, name);
        visit(&(struct python_variable){PYTHON_GLOBAL, path, at, at + (size_t)2 * WORD_BYTES},
              context);
    }
}

struct call {
    uintptr_t frame, code;
};

static void visit_call(struct python_reader *reader, struct call call,
                       python_variable_visitor *visit, void *context)
{
    const struct python_layout *layout = reader->interpreter->layout;
    uintptr_t names = python_word(call.code, PYTHON_CODE_LOCAL_NAMES);
    if (!python_can_read(reader, names, layout->tuple_items))
        return;
    size_t bytes = (uint16_t)python_word(names, PYTHON_OBJECT_LENGTH) * (size_t)WORD_BYTES;
    if (!python_can_read(reader, names + layout->tuple_items, bytes) ||
        !python_can_read(reader, call.frame + layout->frame_locals, bytes))
        return;
    char function[NAME_BYTES], name[NAME_BYTES], path[PATH_BYTES];
    copy_string(reader, python_word(call.code, layout->code_name), function);
    for (size_t offset = 0; offset < bytes; offset += WORD_BYTES) {
        uintptr_t at = call.frame + layout->frame_locals + offset;
        copy_string(reader, python_word(names, layout->tuple_items + offset), name);
        snprintf(path, sizeof path, "%s.<locals>.%s", function, name);
        visit(&(struct python_variable){PYTHON_LOCAL, path, at, at + WORD_BYTES}, context);
    }
}

static void visit_thread(struct python_reader *reader, uintptr_t thread,
                         python_variable_visitor *visit, void *context)
{
    struct python_chain chain;
    python_chain_read_state(&chain, reader, reader->interpreter->layout, thread);
    python_chain_read_cframe(&chain);
    struct own_array calls = {0};
    for (size_t step = 0; step < PYTHON_MAX_LINKS; step++) {
        uintptr_t frame = chain.frame;
        struct python_link link = python_chain_next(&chain);
        if (link.kind == PYTHON_LINK_END || link.kind == PYTHON_LINK_BROKEN)
            break;
        if (link.kind == PYTHON_LINK_FRAME)
            own_array_append(&calls, &(struct call){frame, link.address}, sizeof(struct call));
    }
    for (size_t i = calls.bytes / sizeof(struct call); i--;)
        visit_call(reader, ((const struct call *)calls.data)[i], visit, context);
    own_array_free(&calls);
}

void python_each_local(struct python_reader *reader, python_variable_visitor *visit, void *context)
{
    enum { MAX_THREADS = 1 << 16 };
    const struct python_interpreter *python = reader->interpreter;
    /* From 3.11 it is part of Python's own data, and never freed. */
    uintptr_t interpreter = python->layout->frame_locals ? python->main_interpreter() : 0;
    uintptr_t thread = interpreter ? python->newest_thread(interpreter) : 0;
    for (size_t i = 0; i < MAX_THREADS && python_can_read(reader, thread, PYTHON_THREAD_BYTES);
         i++) {
        visit_thread(reader, thread, visit, context);
        thread = python_word(thread, PYTHON_THREAD_NEXT);
    }
}
