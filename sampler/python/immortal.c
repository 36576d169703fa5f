#include "sampler/python/immortal.h"

#include "sampler/stack/table.h"

#include <semaphore.h>

/* From the call of malloc to the caller of the function that makes a lock. */
enum { LOCK_FRAMES = 2, DEBUG_LOCK_FRAMES = 3 };

static bool is_at(struct python_immortal_search *search, uintptr_t block, size_t bytes)
{
    const struct python_interpreter *interpreter;
    for (size_t i = 0; (interpreter = python_interpreter_at(i)); i++) {
        struct python_reader reader = {interpreter, search->checked_pages};
        /* An immortal object's reference count is negative in its low half. */
        if (interpreter->layout && bytes >= interpreter->layout->ascii_data &&
            python_is_object(&reader, block, interpreter->string_type_name,
                             interpreter->layout->ascii_data) &&
            python_int(block, 0) < 0)
            return true;
    }
    return false;
}

bool python_is_immortal(struct python_immortal_search *search, uintptr_t block, size_t bytes)
{
    return is_at(search, block, bytes) ||
           (bytes > PYTHON_DEBUG_HEADER_BYTES &&
            is_at(search, block + PYTHON_DEBUG_HEADER_BYTES, bytes - PYTHON_DEBUG_HEADER_BYTES));
}

static bool is_from_interpreter(stack_id stack, size_t frames)
{
    uintptr_t addresses[DEBUG_LOCK_FRAMES];
    bool is_from = stack_table_addresses(stack, addresses, frames) == frames;
    for (size_t i = 0; is_from && i < frames; i++)
        is_from = python_is_interpreter(addresses[i]);
    return is_from;
}

/* By its contents, since the function that makes it may be inlined: a semaphore of 0 or 1, which
 * has no type where an object has one. */
bool python_is_own_lock(struct python_immortal_search *search, uintptr_t block, size_t bytes,
                        stack_id stack)
{
    bool is_debugged = bytes == PYTHON_DEBUG_HEADER_BYTES + sizeof(sem_t) + sizeof(size_t);
    uintptr_t lock = block + (is_debugged ? PYTHON_DEBUG_HEADER_BYTES : 0);
    struct python_reader reader = {NULL, search->checked_pages};
    return (is_debugged || bytes == sizeof(sem_t)) &&
           python_can_read(&reader, lock, sizeof(sem_t)) && python_word(lock, 0) <= 1 &&
           !python_int(lock, PYTHON_OBJECT_TYPE) &&
           is_from_interpreter(stack, is_debugged ? DEBUG_LOCK_FRAMES : LOCK_FRAMES);
}
