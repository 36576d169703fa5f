/* Keeps blocks only in memory that a fork does not copy, and loses 77 bytes. With an argument it
 * checks itself beside a second thread; without, it echoes its input. */
#include "../leak_checks/api.h"

#include <errno.h>
#include <sys/wait.h>

HELPER void keep_in(int flags, int advice)
{
    void *volatile *words = map_pages(1 << 20, flags);
    REQUIRE(madvise((void *)words, 1 << 20, advice) == 0);
    words[5000] = malloc(100);
}

static void *sleeper(void *unused)
{
    sleep_for_ever();
}

int main(int argc, char **argv)
{
    keep_in(MAP_SHARED, MADV_NORMAL);
    keep_in(MAP_PRIVATE, MADV_DONTFORK);
    keep_in(MAP_PRIVATE, MADV_WIPEONFORK);
    lose(malloc(77));
    scrub();
    if (argc > 1) {
        start_thread(sleeper, NULL);
        REQUIRE(leaked_blocks() == 1);
    }
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;)
        REQUIRE(write(STDOUT_FILENO, &byte, 1) == 1);
    REQUIRE(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    return 0;
}
