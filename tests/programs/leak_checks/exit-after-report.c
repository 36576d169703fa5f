/* Loses 40 bytes. Another thread calls exit from inside libc as the streams are cleaned up. */
#define _GNU_SOURCE
#include "../leaks/case.h"

#include <err.h>
#include <semaphore.h>
#include <stdio.h>

static sem_t cleaning_up;

static void *exit_late(void *unused)
{
    while (sem_wait(&cleaning_up) != 0) {
    }
    errx(0, "late");
    return unused;
}

/* The late thread may need the lock on the list of streams, which the caller holds. */
void _IO_list_unlock(void);
void _IO_list_lock(void);

static ssize_t write_slowly(void *unused, const char *bytes, size_t count)
{
    (void)unused;
    static int has_written;
    if (has_written++)
        return (ssize_t)count;
    ssize_t written = write(STDOUT_FILENO, bytes, count);
    _IO_list_unlock();
    sem_post(&cleaning_up);
    usleep(200000);
    _IO_list_lock();
    return written;
}

NOINLINE void leak_before_exit(void)
{
    lose(malloc(40));
}

int main(void)
{
    sem_init(&cleaning_up, 0, 0);
    fputs("flushed", fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly}));
    leak_before_exit();
    scrub();
    start_thread(exit_late, NULL);
    return 0;
}
