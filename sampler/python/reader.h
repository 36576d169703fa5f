/* Reads the interpreter's objects, for one capture. Safe in signal handlers.
 *
 * At a call of malloc, Python's frames are whole: any allocation may run a finalizer or
 * tracemalloc. A signal can come while they are half built or gone, so then the kernel vouches for
 * each page. */
#pragma once

#include "sampler/python/interpreter.h"

enum { PYTHON_CHECKED_PAGES = 1024 };

struct python_reader {
    const struct python_interpreter *interpreter;
    /* PYTHON_CHECKED_PAGES page addresses that start as zero, or NULL to trust every pointer. */
    uintptr_t *checked_pages;
};

bool python_reader_check_pages(struct python_reader *reader, uintptr_t address, size_t bytes);

static inline bool python_can_read(struct python_reader *reader, uintptr_t address, size_t bytes)
{
    return address && address % sizeof address == 0 &&
           (!reader->checked_pages || python_reader_check_pages(reader, address, bytes));
}

/* These three are for memory that python_can_read has accepted. */
static inline uintptr_t python_word(uintptr_t object, size_t offset)
{
    return *(const volatile uintptr_t *)(object + offset);
}

static inline int32_t python_int(uintptr_t object, size_t offset)
{
    return *(const int32_t *)(object + offset);
}

static inline uint8_t python_byte(uintptr_t object, size_t offset)
{
    return *(const uint8_t *)(object + offset);
}

ALWAYS_INLINE uintptr_t python_frame_code(const struct python_layout *layout, uintptr_t frame)
{
    return python_word(frame, layout->frame_code) & ~(uintptr_t)PYTHON_POINTER_TAGS;
}

/* Whether this is a live object of exactly that type, whose first `bytes` can be read. The low half
 * of the first word is part of the reference count in every version. */
static inline bool python_is_object(struct python_reader *reader, uintptr_t object,
                                    uintptr_t type_name, size_t bytes)
{
    if (!python_can_read(reader, object, bytes) || !python_int(object, 0))
        return false;
    uintptr_t type = python_word(object, PYTHON_OBJECT_TYPE);
    return python_can_read(reader, type, PYTHON_TYPE_BASIC_SIZE) &&
           python_word(type, PYTHON_TYPE_NAME) == type_name;
}
