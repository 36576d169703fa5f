/* Returns 0 from main. Once the last profiles are being written, which is after the end of an
 * unprofiled run, another thread says so and ends the process in the way that the argument names.
 */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static ino_t inode_of_profile(void)
{
    struct stat status = {0};
    stat("cpu.prof", &status);
    return status.st_ino;
}

static ino_t first_checkpoint;

static void *end_late(void *how)
{
    while (inode_of_profile() == first_checkpoint) {
    }
    close(STDOUT_FILENO);
    if (!strcmp(how, "exit"))
        exit(3);
    if (!strcmp(how, "_exit"))
        _exit(3);
    if (!strcmp(how, "abort"))
        abort();
    if (!strcmp(how, "exec"))
        execlp("false", "false", NULL);
    if (!strcmp(how, "fault"))
        *(volatile char *)strlen(how) = 0;
    stderr = stdout;
    errx(3, "late");
}

/* The last flush gives the other thread time to get ahead. */
static ssize_t write_slowly(void *cookie, const char *text, size_t bytes)
{
    (void)cookie, (void)text;
    usleep(20000);
    return (ssize_t)bytes;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    first_checkpoint = inode_of_profile();
    fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly}));
    return pthread_create(&thread, NULL, end_late, argv[argc - 1]);
}
