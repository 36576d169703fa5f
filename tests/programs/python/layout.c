/* Compares hprof's offsets with the headers of the Python that this is compiled for. */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_gc.h>
#include <internal/pycore_moduleobject.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "sampler/python/layout.h" /* NOLINT(bugprone-suspicious-include) */

static int failures;

static void compare(const char *name, size_t ours, size_t theirs)
{
    if (ours != theirs)
        printf("%s is %zu, not %zu\n", name, theirs, ours);
    failures += ours != theirs;
}

#define SAME(ours, theirs) compare(#ours, ours, theirs)
#define AT(ours, type, field) compare(#ours, ours, offsetof(type, field))

static unsigned state_of(PyASCIIObject string)
{
    return ((const unsigned char *)&string)[offsetof(PyASCIIObject, state)];
}

static void compare_objects(const struct python_layout *layout)
{
    AT(layout->thread_id, PyThreadState, thread_id);
    AT(PYTHON_THREAD_INTERPRETER, PyThreadState, interp);
    AT(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    AT(PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    AT(PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
    AT(PYTHON_TYPE_NAME, PyTypeObject, tp_name);
    AT(PYTHON_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    AT(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    AT(PYTHON_OBJECT_HASH, PyBytesObject, ob_shash);
    AT(PYTHON_OBJECT_HASH, PyASCIIObject, hash);
#if PY_MINOR_VERSION <= 12
    SAME(1, offsetof(PyThreadState, root_cframe) < PYTHON_ROOT_CFRAME_LIMIT);
#endif
#if PY_MINOR_VERSION >= 12
    AT(layout->code_serial, PyCodeObject, co_version);
#endif
    AT(PYTHON_STRING_STATE, PyASCIIObject, state);
    SAME(PYTHON_INSTRUCTION_BYTES, sizeof(_Py_CODEUNIT));
    SAME(PYTHON_STRING_WIDTH, state_of((PyASCIIObject){.state.kind = 7}));
    SAME(1 << PYTHON_STRING_WIDTH_SHIFT, state_of((PyASCIIObject){.state.kind = 1}));
    SAME(PYTHON_STRING_COMPACT, state_of((PyASCIIObject){.state.compact = 1}));
    SAME(PYTHON_STRING_ASCII, state_of((PyASCIIObject){.state.ascii = 1}));
    SAME(layout->ascii_data, sizeof(PyASCIIObject));
    SAME(layout->compact_data, sizeof(PyCompactUnicodeObject));
    AT(layout->code_file, PyCodeObject, co_filename);
    AT(layout->code_first_line, PyCodeObject, co_firstlineno);
    AT(layout->code_line_table, PyCodeObject, co_linetable);
}

static void compare_containers(void)
{
    AT(PYTHON_TYPE_FLAGS, PyTypeObject, tp_flags);
    AT(PYTHON_TYPE_BASE, PyTypeObject, tp_base);
    SAME(PYTHON_FLAG_OF_HEAP_TYPES, Py_TPFLAGS_HEAPTYPE);
    SAME(PYTHON_FLAG_OF_METATYPES, Py_TPFLAGS_TYPE_SUBCLASS);
#if PY_MINOR_VERSION >= 11
    SAME(PYTHON_GC_LINK_BYTES, sizeof(PyGC_Head));
    AT(PYTHON_MODULE_DICT, PyModuleObject, md_dict);
    AT(PYTHON_DICT_KEYS, PyDictObject, ma_keys);
    AT(PYTHON_KEYS_LOG_INDEX_BYTES, PyDictKeysObject, dk_log2_index_bytes);
    AT(PYTHON_KEYS_KIND, PyDictKeysObject, dk_kind);
    AT(PYTHON_KEYS_ENTRY_COUNT, PyDictKeysObject, dk_nentries);
    AT(PYTHON_KEYS_INDICES, PyDictKeysObject, dk_indices);
    SAME(0, DICT_KEYS_GENERAL);
    AT(sizeof(void *), PyDictKeyEntry, me_key);
    AT(sizeof(void *), PyDictUnicodeEntry, me_value);
#endif
}

#if PY_MINOR_VERSION == 10

static void compare_frames(const struct python_layout *layout)
{
    AT(layout->thread_cframe, PyThreadState, cframe);
    AT(layout->thread_frame, PyThreadState, frame);
    AT(layout->cframe_previous, CFrame, previous);
    AT(layout->frame_code, PyFrameObject, f_code);
    AT(layout->frame_previous, PyFrameObject, f_back);
    AT(layout->frame_instruction, PyFrameObject, f_lasti);
    AT(layout->frame_stack_depth, PyFrameObject, f_stackdepth);
    AT(layout->code_name, PyCodeObject, co_name);
    SAME(layout->code_bytes, sizeof(PyCodeObject));
}

#else

static void compare_frames(const struct python_layout *layout)
{
#if PY_MINOR_VERSION <= 12
    AT(layout->thread_cframe, PyThreadState, cframe);
    AT(layout->cframe_frame, _PyCFrame, current_frame);
    AT(layout->cframe_previous, _PyCFrame, previous);
    AT(layout->frame_code, _PyInterpreterFrame, f_code);
    AT(layout->frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    AT(layout->thread_frame, PyThreadState, current_frame);
    AT(layout->frame_code, _PyInterpreterFrame, f_executable);
    AT(layout->frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
    SAME(PYTHON_OWNER_INTERPRETER, FRAME_OWNED_BY_CSTACK);
#elif PY_MINOR_VERSION >= 14
    SAME(PYTHON_OWNER_INTERPRETER, FRAME_OWNED_BY_INTERPRETER);
    SAME(PYTHON_POINTER_TAGS, Py_TAG_BITS);
#endif
    SAME(PYTHON_OWNER_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    AT(layout->frame_previous, _PyInterpreterFrame, previous);
    AT(layout->frame_locals, _PyInterpreterFrame, localsplus);
    AT(layout->tuple_items, PyTupleObject, ob_item);
    AT(PYTHON_CODE_LOCAL_NAMES, PyCodeObject, co_localsplusnames);
    AT(PYTHON_THREAD_NEXT, PyThreadState, next);
    AT(layout->frame_owner, _PyInterpreterFrame, owner);
    AT(layout->code_name, PyCodeObject, co_qualname);
    AT(layout->code_first_traceable, PyCodeObject, _co_firsttraceable);
    AT(layout->code_bytes, PyCodeObject, co_code_adaptive);
}

#endif

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_MINOR_VERSION);
    compare_objects(layout);
    compare_containers();
    compare_frames(layout);
    return failures != 0;
}
