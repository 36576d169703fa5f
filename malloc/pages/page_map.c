#include "malloc/pages/page_map.h"

#include "malloc/records.h"

struct page_map_root_entry page_map_root[ROOT_ENTRIES];

uintptr_t page_map_home_start = (uintptr_t)1 << (WORD_BITS - 1);
_Atomic page_key page_map_home_keys[HOME_BYTES >> UNIT_SHIFT];

static struct page_map_leaf *prepared_leaf;

void page_map_set_home(uintptr_t end)
{
    page_map_home_start = end - HOME_BYTES;
}

bool page_map_prepare(void)
{
    if (!prepared_leaf)
        prepared_leaf = records_take_permanent(sizeof *prepared_leaf);
    return prepared_leaf;
}

static void add_leaf(struct page_map_leaf *leaf, uintptr_t address)
{
    struct page_map_root_entry *entry = page_map_root_entry(address);
    struct page_map_leaf *_Atomic *link = &entry->first_leaf;
    bool is_first = !*link;
    while (*link)
        link = &(*link)->next;
    if (!is_first)
        leaf->name = page_map_leaf_name(address);
    /* These pair with the loads in page_map.h. */
    atomic_store_explicit(link, leaf, memory_order_release);
    if (is_first)
        atomic_store_explicit(&entry->name, page_map_leaf_name(address), memory_order_release);
}

bool page_map_cover(uintptr_t start, size_t bytes)
{
    for (uintptr_t address = start; address < start + bytes;
         address = page_map_leaf_name(address) + MIN_ALIGNMENT) {
        if (page_map_leaf(address))
            continue;
        if (!page_map_prepare())
            return false;
        add_leaf(prepared_leaf, address);
        prepared_leaf = NULL;
    }
    return true;
}
