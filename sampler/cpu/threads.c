#include "sampler/cpu/threads.h"

#include "base/own_memory.h"
#include "base/own_table.h"

enum { BUCKETS = 1024 };

static struct thread_table {
    size_t count;
    uint32_t records_used;
    struct cpu_thread *free;
    struct cpu_thread *buckets[BUCKETS];
    struct own_table records;
} * table;

bool cpu_threads_create(void)
{
    table = own_memory_map(sizeof *table);
    return table != NULL;
}

void cpu_threads_destroy(void)
{
    struct thread_table *old = table;
    table = NULL;
    if (old)
        own_table_free(&old->records, sizeof(struct cpu_thread));
    own_memory_unmap(old);
}

static struct cpu_thread **link_to(int id)
{
    struct cpu_thread **link = &table->buckets[id % BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

struct cpu_thread *cpu_threads_find(int id)
{
    return *link_to(id);
}

static struct cpu_thread *take_record(void)
{
    struct cpu_thread *thread = table->free;
    if (thread) {
        table->free = thread->next;
        return thread;
    }
    if (table->records_used < CPU_MAX_THREADS)
        thread = own_table_reach(&table->records, table->records_used, sizeof *thread);
    if (thread)
        thread->index = table->records_used++;
    return thread;
}

struct cpu_thread *cpu_threads_add(int id)
{
    struct cpu_thread *thread = take_record();
    if (!thread)
        return NULL;
    *thread = (struct cpu_thread){.id = id, .index = thread->index};
    *link_to(id) = thread;
    table->count++;
    return thread;
}

void cpu_threads_remove(struct cpu_thread *thread)
{
    *link_to(thread->id) = thread->next;
    *thread = (struct cpu_thread){.index = thread->index, .next = table->free};
    table->free = thread;
    table->count--;
}

size_t cpu_threads_count(void)
{
    return table->count;
}

struct cpu_thread *cpu_threads_next(const struct cpu_thread *previous)
{
    for (uint32_t i = previous ? previous->index + 1 : 0; i < table->records_used; i++) {
        struct cpu_thread *thread = own_table_at(&table->records, i, sizeof *thread);
        if (thread->id)
            return thread;
    }
    return NULL;
}
