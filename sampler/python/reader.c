#include "sampler/python/reader.h"

#include "base/numbers.h"
#include "base/os/readable.h"

/* The smallest on either CPU, and a constant to divide by. */
#define PAGE_BYTES (4 * KIB)

bool python_reader_check_pages(struct python_reader *reader, uintptr_t address, size_t bytes)
{
    if (address < PAGE_BYTES || address + bytes < address)
        return false;
    for (uintptr_t page = align_down(address, PAGE_BYTES); page < address + bytes;
         page += PAGE_BYTES) {
        uintptr_t *checked = &reader->checked_pages[page / PAGE_BYTES % PYTHON_CHECKED_PAGES];
        if (*checked != page && !readable_check(&(struct readable_range){0}, page, 1))
            return false;
        *checked = page;
    }
    return true;
}
