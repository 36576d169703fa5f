#include "sampler/python/reader.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/readable.h"
#include "malloc/pages/page_map.h"

/* The smallest on either CPU, and a constant to divide by. */
#define PAGE_BYTES (4 * KIB)

/* Saves asking the kernel. A program cannot protect a page that has blocks smaller than itself. */
static bool holds_small_blocks(uintptr_t page)
{
    page_key key = page_map_quick_key(page);
    return key && bin_block_bytes(page_key_bin(key)) < PAGE_BYTES;
}

/* A page may take a neighbouring slot, since two pages that a recursion reads in turn
 * must not evict each other. */
static bool is_readable(uintptr_t *checked_pages, uintptr_t page)
{
    enum { NEIGHBOURS = 8 };
    size_t home = hash_mix(page) % PYTHON_CHECKED_PAGES, slot = home;
    for (size_t i = 1; i < NEIGHBOURS && checked_pages[slot] && checked_pages[slot] != page; i++)
        slot = (home + i) % PYTHON_CHECKED_PAGES;
    if (checked_pages[slot] != page && !holds_small_blocks(page) &&
        !readable_check(&(struct readable_range){0}, page, 1))
        return false;
    checked_pages[slot] = page;
    return true;
}

bool python_reader_check_pages(struct python_reader *reader, uintptr_t address, size_t bytes)
{
    if (address < PAGE_BYTES || address + bytes < address)
        return false;
    for (uintptr_t page = align_down(address, PAGE_BYTES); page < address + bytes;
         page += PAGE_BYTES) {
        if (!is_readable(reader->checked_pages, page))
            return false;
    }
    return true;
}
