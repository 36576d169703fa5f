#include "sampler/python/interpreter.h"

#include "base/exports.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/own_array.h"
#include "base/sort.h"
#include "profile/python_format.h"
#include "sampler/stack/loss.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The parts of Py_Version. */
enum {
    VERSION_MAJOR_SHIFT = 24,
    VERSION_MINOR_SHIFT = 16,
    VERSION_LEVEL_SHIFT = 4,
    VERSION_LEVEL_MASK = 0xf,
    LEVEL_CANDIDATE = 0xc, /* layouts are fixed from here on */
    VERSION_3_10 = 0x030a00f0,
    FIRST_MINOR_WITH_TLS = 15,
};

atomic_bool python_is_loaded;

static struct python_interpreter interpreters[PYTHON_MAX_INTERPRETERS];
static atomic_bool is_published[PYTHON_MAX_INTERPRETERS];
static atomic_size_t interpreters_used;
static atomic_bool is_examined[MODULE_LIMIT];

const struct python_interpreter *python_interpreter_at(size_t index)
{
    static const struct python_interpreter unfinished;
    if (index >= size_min(interpreters_used, PYTHON_MAX_INTERPRETERS))
        return NULL;
    return is_published[index] ? &interpreters[index] : &unfinished;
}

bool python_is_interpreter(uintptr_t address)
{
    const struct python_interpreter *interpreter;
    for (size_t i = 0; (interpreter = python_interpreter_at(i)); i++) {
        for (size_t range = 0; range < interpreter->code_range_count; range++) {
            if (address >= interpreter->code[range].start && address < interpreter->code[range].end)
                return true;
        }
    }
    return false;
}

/* As offsets in the file, where the segments may lie closer together. */
static void describe_range(struct profile_writer *writer, const struct module *module,
                           struct code_range range)
{
    enum { NUMBERS_BYTES = 48 };
    for (size_t i = 0; i < module->code_count; i++) {
        uintptr_t start = size_max(range.start, module->code[i].start);
        uintptr_t end = size_min(range.end, module->code[i].end);
        if (start >= end)
            continue;
        uint64_t offset = module_file_offset(module, start);
        char text[NUMBERS_BYTES + PATH_MAX];
        snprintf(text, sizeof text, "%" PRIu64 " %" PRIu64 " %s", offset, offset + (end - start),
                 module->path);
        profile_writer_comment(writer, PYTHON_INTERPRETER_FACT, text);
    }
}

void python_describe_interpreters(struct profile_writer *writer)
{
    const struct python_interpreter *interpreter;
    for (size_t i = 0; (interpreter = python_interpreter_at(i)); i++) {
        for (size_t range = 0; interpreter->layout && range < interpreter->code_range_count;
             range++)
            describe_range(writer, module_get(interpreter->module), interpreter->code[range]);
    }
}

/* Which code is the interpreter's */

static bool skip_prefix(const char **text, const char *prefix)
{
    bool matches = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += matches ? strlen(prefix) : 0;
    return matches;
}

/* As in python, python3.13d and libpython3.11.so.1.0. */
static bool is_python_alone(const struct module *module)
{
    const char *slash = strrchr(module->path, '/'), *name = slash ? slash + 1 : module->path;
    skip_prefix(&name, "lib");
    return skip_prefix(&name, "python") && (!*name || (*name >= '0' && *name <= '9'));
}

struct exported_function {
    struct code_range code;
    bool is_pythons;
};

static void add_function(const char *name, uintptr_t start, uintptr_t end, void *functions)
{
    skip_prefix(&name, "_");
    struct exported_function function = {{start, end}, skip_prefix(&name, "Py")};
    own_array_append(functions, &function, sizeof function);
}

static int compare_starts(const void *left, const void *right)
{
    const struct exported_function *a = left, *b = right;
    return COMPARE(a->code.start, b->code.start);
}

/* A linker keeps a library's functions together, in each of a few sections. So what lies between
 * two of Python's exported functions is Python's too. */
static void find_linked_code(struct python_interpreter *interpreter, const struct exports *exports)
{
    struct own_array array = {0};
    exports_each_function(exports, add_function, &array);
    struct exported_function *functions = (struct exported_function *)array.data;
    size_t count = array.bytes / sizeof *functions, ranges = 0;
    sort_in_place(functions, count, sizeof *functions, compare_starts);
    for (size_t i = 0; i < count; i++) {
        if (!functions[i].is_pythons)
            continue;
        if (i && functions[i - 1].is_pythons)
            interpreter->code[ranges - 1].end = functions[i].code.end;
        else if (ranges < PYTHON_MAX_CODE_RANGES)
            interpreter->code[ranges++] = functions[i].code;
        else
            break;
    }
    interpreter->code_range_count = ranges;
    own_array_free(&array);
}

/* Whether it is supported */

static uintptr_t word_of_type(const struct exports *exports, const char *type, size_t offset)
{
    uintptr_t address = exports_find(exports, type);
    return address ? *(const uintptr_t *)(address + offset) : 0;
}

/* 0 before 3.10. */
static unsigned long version_of(const struct exports *exports)
{
    const unsigned long *version = (const unsigned long *)exports_find(exports, "Py_Version");
    if (version)
        return *version;
    return exports_find(exports, "PyGC_Enable") ? VERSION_3_10 : 0;
}

/* Returns NULL, or what kind of Python this is if it is not supported. */
static const char *take_on(struct python_interpreter *interpreter, const struct exports *exports)
{
    unsigned long version = version_of(exports);
    unsigned minor = (uint8_t)(version >> VERSION_MINOR_SHIFT);
    const struct python_layout *layout =
        version >> VERSION_MAJOR_SHIFT == 3 ? python_layout_of(minor) : NULL;
    if (!layout)
        return "a version of Python other than 3.10 to 3.15";
    if ((version >> VERSION_LEVEL_SHIFT & VERSION_LEVEL_MASK) < LEVEL_CANDIDATE)
        return "an alpha or beta release of Python";
    if (exports_find(exports, PYTHON_FREE_THREADING_SYMBOL))
        return "a free-threaded Python (its objects bypass malloc)";
    /* A library reaches its thread-local variables through a call that may allocate. */
    if (minor >= FIRST_MINOR_WITH_TLS && !module_get(interpreter->module)->is_program)
        return "Python 3.15 as a shared library";
    interpreter->is_finalizing = (int (*)(void))(exports_find(exports, "Py_IsFinalizing")
                                                     ?: exports_find(exports, "_Py_IsFinalizing"));
    interpreter->attached_state =
        (uintptr_t(*)(void))(exports_find(exports, "PyThreadState_GetUnchecked")
                                 ?: exports_find(exports, "_PyThreadState_UncheckedGet"));
    interpreter->main_interpreter =
        (uintptr_t(*)(void))exports_find(exports, "PyInterpreterState_Main");
    interpreter->newest_thread =
        (uintptr_t(*)(uintptr_t))exports_find(exports, "PyInterpreterState_ThreadHead");
    interpreter->code_type_name = word_of_type(exports, "PyCode_Type", PYTHON_TYPE_NAME);
    interpreter->string_type_name = word_of_type(exports, "PyUnicode_Type", PYTHON_TYPE_NAME);
    interpreter->bytes_type_name = word_of_type(exports, "PyBytes_Type", PYTHON_TYPE_NAME);
    interpreter->module_type_name = word_of_type(exports, "PyModule_Type", PYTHON_TYPE_NAME);
    interpreter->dict_type_name = word_of_type(exports, "PyDict_Type", PYTHON_TYPE_NAME);
    interpreter->weak_type_name = word_of_type(exports, "_PyWeakref_RefType", PYTHON_TYPE_NAME);
    if (!interpreter->is_finalizing || !interpreter->attached_state ||
        !interpreter->main_interpreter || !interpreter->newest_thread ||
        word_of_type(exports, "PyCode_Type", PYTHON_TYPE_BASIC_SIZE) != layout->code_bytes)
        return "a build of Python with an unknown layout";
    interpreter->layout = layout;
    interpreter->minor = minor;
    return NULL;
}

static void publish(const struct python_interpreter *interpreter)
{
    size_t index = interpreters_used++;
    if (index >= PYTHON_MAX_INTERPRETERS)
        return;
    interpreters[index] = *interpreter;
    is_published[index] = true;
    if (interpreter->layout)
        python_is_loaded = true;
}

static const char thread_state_name[] = "PyGILState_GetThisThreadState";

static bool open_exports(struct exports *exports, const struct module *module)
{
    return exports_open(exports, module->bias, (const Elf64_Dyn *)module->dynamic);
}

static void add_interpreter(void *id)
{
    static atomic_bool has_complained;
    struct python_interpreter interpreter = {.module = *(const module_id *)id};
    const struct module *module = module_get(interpreter.module);
    struct exports exports;
    open_exports(&exports, module);
    interpreter.thread_state = (uintptr_t(*)(void))exports_find(&exports, thread_state_name);
    if (is_python_alone(module))
        interpreter.code[interpreter.code_range_count++] =
            (struct code_range){module->code_start, module->code_end};
    else
        find_linked_code(&interpreter, &exports);
    const char *kind = take_on(&interpreter, &exports);
    if (kind && !atomic_exchange(&has_complained, true))
        message_print("%s is %s, so stacks show its C functions and not Python's", module->path,
                      kind);
    publish(&interpreter);
}

/* Racing threads may each add the same interpreter, which does no harm. */
void python_notice_module(module_id module)
{
    if (module == MODULE_NONE || is_examined[module])
        return;
    struct exports exports;
    if (open_exports(&exports, module_get(module)) && exports_find(&exports, thread_state_name))
        stack_loss_try_aside(add_interpreter, &module);
    is_examined[module] = true;
}
