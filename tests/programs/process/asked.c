/* Targets for the tool's requests. Each prints a line once it is ready. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { BLOCKS = 4000, BLOCK_BYTES = 16000, NOBODY = 65534 };

static void *volatile blocks[BLOCKS];

static void fill_and_free(void)
{
    for (int i = 0; i < BLOCKS; i++)
        memset(blocks[i] = malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

static int wait_for_input(int timeout_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, timeout_ms);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (!strcmp(how, "frees"))
        fill_and_free();
    if (!strcmp(how, "frees-untouched")) {
        void *volatile block = malloc(30 << 20);
        free(block);
    }
    if (!strcmp(how, "undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(how, "drops") && setuid(NOBODY))
        return 2;
    if (strcmp(how, "again") != 0) {
        puts("ok");
        fflush(stdout);
    }
    if (!strcmp(how, "execs") || !strcmp(how, "again")) {
        if (wait_for_input(1) <= 0)
            execl("/proc/self/exe", argv[0], "again", (char *)NULL);
        return 0;
    }
    return wait_for_input(-1) == 1 ? 0 : errno;
}
