#include "sampler/cpu/threads.h"

#include "base/own_memory.h"

enum { BUCKETS = 1024 };

static struct {
    size_t count;
    size_t records_used;
    struct cpu_thread *free;
    struct cpu_thread *buckets[BUCKETS];
    struct cpu_thread records[CPU_MAX_THREADS];
} * table;

bool cpu_threads_create(void)
{
    table = own_memory_map(sizeof *table);
    return table != NULL;
}

void cpu_threads_destroy(void)
{
    void *old = table;
    table = NULL;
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

struct cpu_thread *cpu_threads_add(int id)
{
    struct cpu_thread *thread = table->free;
    if (thread)
        table->free = thread->next;
    else if (table->records_used < CPU_MAX_THREADS)
        thread = &table->records[table->records_used++];
    else
        return NULL;
    *thread = (struct cpu_thread){.id = id};
    *link_to(id) = thread;
    table->count++;
    return thread;
}

void cpu_threads_remove(struct cpu_thread *thread)
{
    *link_to(thread->id) = thread->next;
    *thread = (struct cpu_thread){.next = table->free};
    table->free = thread;
    table->count--;
}

size_t cpu_threads_count(void)
{
    return table->count;
}

struct cpu_thread *cpu_threads_next(const struct cpu_thread *previous)
{
    for (size_t i = previous ? previous - table->records + 1 : 0; i < table->records_used; i++) {
        if (table->records[i].id)
            return &table->records[i];
    }
    return NULL;
}
