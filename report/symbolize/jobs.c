#include "report/symbolize/jobs.h"

#include "base/numbers.h"
#include "report/util/text.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS (250 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

/* A line that wrapped could not be cleared. */
enum { SUBJECT_MAX_BYTES = 40 };

struct pool {
    const struct jobs *jobs;
    /* Relaxed: starting and joining the threads orders everything else. */
    atomic_size_t next_worker, next_job, ended_jobs;
    bool showed_progress;
};

static size_t take(atomic_size_t *counter)
{
    return atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    size_t worker = take(&pool->next_worker);
    for (size_t job; (job = take(&pool->next_job)) < pool->jobs->count; take(&pool->ended_jobs))
        pool->jobs->run(pool->jobs->context, job, worker);
    return NULL;
}

static size_t processor_count(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return JOBS_MAX_WORKERS; /* There are more than the set can hold. */
    return (size_t)CPU_COUNT(&allowed);
}

static void show_progress(struct pool *pool)
{
    char *subject = text_printable(pool->jobs->subject);
    fprintf(stderr, CLEAR_LINE "hprof: %s %.*s: %zu of %zu", pool->jobs->activity,
            SUBJECT_MAX_BYTES, subject,
            atomic_load_explicit(&pool->ended_jobs, memory_order_relaxed), pool->jobs->count);
    free(subject);
    pool->showed_progress = true;
}

static struct timespec next_progress_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t ns = now.tv_nsec + PROGRESS_INTERVAL_NS;
    return (struct timespec){now.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

static void join(struct pool *pool, pthread_t thread)
{
    while (isatty(STDERR_FILENO)) {
        struct timespec deadline = next_progress_time();
        if (pthread_timedjoin_np(thread, NULL, &deadline) != ETIMEDOUT)
            return;
        show_progress(pool);
    }
    pthread_join(thread, NULL);
}

void jobs_run(const struct jobs *jobs)
{
    struct pool pool = {.jobs = jobs};
    pthread_t threads[JOBS_MAX_WORKERS];
    size_t wanted = size_min(jobs->count, size_min(processor_count(), JOBS_MAX_WORKERS));
    size_t started = 0;
    while (started < wanted && pthread_create(&threads[started], NULL, work, &pool) == 0)
        started++;
    if (started == 0)
        work(&pool);
    for (size_t i = 0; i < started; i++)
        join(&pool, threads[i]);
    if (pool.showed_progress)
        fputs(CLEAR_LINE, stderr);
}
