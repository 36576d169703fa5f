#include "base/sort.h"

#include "base/numbers.h"

struct binary_heap {
    char *items;
    size_t count, item_bytes;
    int (*compare)(const void *, const void *);
};

static char *item(const struct binary_heap *heap, size_t index)
{
    return heap->items + index * heap->item_bytes;
}

static void swap(const struct binary_heap *heap, size_t first, size_t second)
{
    char *a = item(heap, first), *b = item(heap, second);
    for (size_t i = 0, bytes = heap->item_bytes; i < bytes; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

static void sift_down(const struct binary_heap *heap, size_t parent)
{
    for (size_t child = 2 * parent + 1; child < heap->count; child = 2 * parent + 1) {
        if (child + 1 < heap->count && heap->compare(item(heap, child), item(heap, child + 1)) < 0)
            child++;
        if (heap->compare(item(heap, parent), item(heap, child)) >= 0)
            return;
        swap(heap, parent, child);
        parent = child;
    }
}

void sort_first(void *items, size_t count, size_t wanted, size_t item_bytes,
                int (*compare)(const void *, const void *))
{
    struct binary_heap heap = {items, size_min(wanted, count), item_bytes, compare};
    for (size_t parent = heap.count / 2; parent-- > 0;)
        sift_down(&heap, parent);
    for (size_t other = heap.count; heap.count && other < count; other++) {
        if (compare(item(&heap, other), items) < 0) {
            swap(&heap, 0, other);
            sift_down(&heap, 0);
        }
    }
    while (heap.count > 1) {
        swap(&heap, 0, --heap.count);
        sift_down(&heap, 0);
    }
}

void sort_in_place(void *items, size_t count, size_t item_bytes,
                   int (*compare)(const void *, const void *))
{
    sort_first(items, count, count, item_bytes, compare);
}
