#include "sampler/python/objects.h"

#include "base/numbers.h"

enum {
    WORD_BYTES = sizeof(uintptr_t),
    OBJECT_BYTES = PYTHON_OBJECT_TYPE + WORD_BYTES,
    TYPE_BYTES = PYTHON_TYPE_BASE + WORD_BYTES,
};

/* 0 unless there is an object. */
static uintptr_t type_at(struct python_reader *reader, uintptr_t address, uintptr_t end)
{
    if (address + OBJECT_BYTES > end || !python_can_read(reader, address, OBJECT_BYTES))
        return 0;
    uintptr_t type = python_word(address, PYTHON_OBJECT_TYPE);
    if (!python_can_read(reader, type, TYPE_BYTES))
        return 0;
    uintptr_t metatype = python_word(type, PYTHON_OBJECT_TYPE);
    if (!python_can_read(reader, metatype, TYPE_BYTES) ||
        !(python_word(metatype, PYTHON_TYPE_FLAGS) & PYTHON_FLAG_OF_METATYPES))
        return 0;
    /* The type of every metatype is `type`, which is its own. */
    uintptr_t top = python_word(metatype, PYTHON_OBJECT_TYPE);
    return python_can_read(reader, top, OBJECT_BYTES) && python_word(top, PYTHON_OBJECT_TYPE) == top
               ? type
               : 0;
}

/* From 3.14 a free list's link takes the place of the reference count, which stays within 32 bits
 * and has flags only in the top 16. */
static bool is_dead(uintptr_t object)
{
    enum { COUNT_BITS = 32 };
    uintptr_t word = python_word(object, 0);
    return !word || (uint16_t)(word >> COUNT_BITS);
}

static bool is_kind_of(struct python_reader *reader, uintptr_t type, uintptr_t name)
{
    uintptr_t base = python_word(type, PYTHON_TYPE_BASE);
    return python_word(type, PYTHON_TYPE_NAME) == name ||
           (python_can_read(reader, base, TYPE_BYTES) &&
            python_word(base, PYTHON_TYPE_NAME) == name);
}

enum python_target python_target_at(struct python_reader *reader, uintptr_t address, uintptr_t end)
{
    uintptr_t type = type_at(reader, address, end);
    if (type)
        return is_dead(address) || is_kind_of(reader, type, reader->interpreter->weak_type_name) ||
                       python_word(type, PYTHON_TYPE_NAME) == reader->interpreter->code_type_name
                   ? PYTHON_TARGET_KEEPS_NOTHING
                   : PYTHON_TARGET_OBJECT;
    /* The collector has flags in the low bits of its links. */
    return type_at(reader, align_down(address, WORD_BYTES) + PYTHON_GC_LINK_BYTES, end)
               ? PYTHON_TARGET_KEEPS_NOTHING
               : PYTHON_TARGET_UNKNOWN;
}

uintptr_t python_module_in(struct python_reader *reader, uintptr_t block, size_t bytes)
{
    enum { LEAST_MODULE_BYTES = 56, MOST_MODULE_BYTES = 160 };
    for (size_t offset = PYTHON_GC_LINK_BYTES;
         bytes <= MOST_MODULE_BYTES && offset <= PYTHON_MOST_HEADER_BYTES &&
         offset + LEAST_MODULE_BYTES <= bytes;
         offset += PYTHON_GC_LINK_BYTES) {
        uintptr_t object = block + offset, type = type_at(reader, object, block + bytes);
        if (type && !is_dead(object) &&
            is_kind_of(reader, type, reader->interpreter->module_type_name))
            return object;
    }
    return 0;
}
