#include "report/symbolize/jobs.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WAIT_MS = 30000 };

static void count_run(void *context, size_t job, size_t worker)
{
    ((int *)context)[job] += worker < JOBS_MAX_WORKERS;
}

Test(jobs, every_job_runs_once)
{
    enum { COUNT = 1000 };
    int runs[COUNT] = {0};
    jobs_run(&(struct jobs){COUNT, count_run, runs, "counting", "runs"});
    for (size_t i = 0; i < COUNT; i++)
        cr_assert_eq(runs[i], 1);
}

static void wait_for_output(void *terminal, size_t job, size_t worker)
{
    (void)job;
    (void)worker;
    poll(terminal, 1, WAIT_MS);
}

Test(jobs, long_work_shows_progress_on_a_terminal, .timeout = 60)
{
    struct pollfd terminal = {.events = POLLIN};
    int device, saved_stderr = dup(STDERR_FILENO);
    cr_assert_eq(openpty(&terminal.fd, &device, NULL, NULL, NULL), 0);
    dup2(device, STDERR_FILENO);
    jobs_run(&(struct jobs){1, wait_for_output, &terminal, "reading", "libx.so"});
    dup2(saved_stderr, STDERR_FILENO);

    char shown[BUFSIZ] = {0};
    cr_assert_gt(read(terminal.fd, shown, sizeof(shown) - 1), 0);
    cr_assert_not_null(strstr(shown, "hprof: reading libx.so: 0 of 1"));
}
