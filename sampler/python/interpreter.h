/* The CPython interpreters in this process. One is found when a stack first passes through its
 * module, however that was loaded. Entries never change and are never freed.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "base/compiler.h"
#include "profile/module.h"
#include "profile/writer.h"
#include "sampler/python/layout.h"

#include <stdatomic.h>

#define PYTHON_FREE_THREADING_SYMBOL "_Py_DecRefShared"

enum { PYTHON_MAX_INTERPRETERS = 16, PYTHON_MAX_CODE_RANGES = 16 };

struct python_interpreter {
    module_id module;
    unsigned minor;
    const struct python_layout *layout; /* NULL if this Python is not supported */
    /* These two only load a variable, or call pthread_getspecific. */
    uintptr_t (*thread_state)(void);
    int (*is_finalizing)(void);
    /* The state that has the GIL: up to 3.11 in any thread, and then in the caller's. In a library
     * this may allocate, as any use of a thread-local variable may. */
    uintptr_t (*attached_state)(void);
    /* These two only load a variable too. The second takes what the first gives. */
    uintptr_t (*main_interpreter)(void);
    uintptr_t (*newest_thread)(uintptr_t interpreter);
    /* A program that names a type gets a copy of it, so types are told by their tp_name pointer. */
    uintptr_t code_type_name, string_type_name, bytes_type_name;
    uintptr_t module_type_name, dict_type_name, weak_type_name;
    /* Its own functions: the whole module, unless Python was linked into another program. */
    struct code_range {
        uintptr_t start, end;
    } code[PYTHON_MAX_CODE_RANGES];
    size_t code_range_count;
};

/* Calls an inline function with the interpreter's layout first. For Debian's versions that is a
 * constant, with which a frame takes half the instructions. */
#define PYTHON_WITH_LAYOUT(interpreter, function, ...)                          \
    ((interpreter)->minor == 11   ? function(python_layout_of(11), __VA_ARGS__) \
     : (interpreter)->minor == 13 ? function(python_layout_of(13), __VA_ARGS__) \
                                  : function((interpreter)->layout, __VA_ARGS__))

/* Whether a supported one has been found. */
extern HIDDEN atomic_bool python_is_loaded;

/* For a module that has a frame on the calling thread's stack. Takes little stack. */
void python_notice_module(module_id module);

/* Indexes count from 0. NULL past the last one. */
const struct python_interpreter *python_interpreter_at(size_t index);

/* Whether the address is in a function of an interpreter's own, supported or not. */
bool python_is_interpreter(uintptr_t address);

/* Adds the facts that tell reports which frames are an interpreter's own. */
void python_describe_interpreters(struct profile_writer *writer);
