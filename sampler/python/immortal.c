#include "sampler/python/immortal.h"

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
    /* Python's debug hooks put two words before each object. */
    const size_t header_bytes = 2 * sizeof(size_t);
    return is_at(search, block, bytes) ||
           (bytes > header_bytes && is_at(search, block + header_bytes, bytes - header_bytes));
}
