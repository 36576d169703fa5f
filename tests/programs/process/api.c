/* Uses hprof.h with no variable set. A failed check names its line. */
#include "work.h"

#include <assert.h>
#include <errno.h>
#include <hprof.h>
#include <string.h>

// NOLINTBEGIN(bugprone-assert-side-effect)
DEFINE_WORK(unwatched)
DEFINE_WORK(round_one)
DEFINE_WORK(round_two)

static void profile(void)
{
    assert(hprof_dump(HPROF_CPU | HPROF_HEAP, NULL) == -1 && hprof_stop(HPROF_CPU) == -1);
    assert(hprof_start(HPROF_CPU | HPROF_HEAP, "both") == -1 && hprof_start(HPROF_CPU, NULL) == -1);
    errno = EDOM;
    assert(hprof_start(HPROF_CPU, "/dev/null/cpu.prof") == -1);
    assert(hprof_start(HPROF_CPU, "new/cpu.prof") == 0 && hprof_stop(HPROF_CPU) == 0);
    unwatched(0.05);

    assert(hprof_start(HPROF_CPU, "one.prof") == 0 && hprof_start(HPROF_HEAP, "heap") == 0);
    assert(hprof_start(HPROF_CPU, "again.prof") == -1 && hprof_start(HPROF_HEAP, "again") == -1);
    assert(hprof_set_label("request", "checkout") == 0);
    round_one(0.1);
    struct hprof_stats stats;
    hprof_get_stats(&stats);
    assert(stats.running == (HPROF_CPU | HPROF_HEAP) && stats.cpu_samples > 0);
    assert(stats.live_bytes >= 16 << 20 && stats.live_bytes < 18 << 20);
    assert(hprof_dump(HPROF_HEAP, "halfway") == 0 && hprof_stop(HPROF_CPU | HPROF_HEAP) == 0);
    unwatched(0.05);

    /* Left running, for exit to finish. */
    assert(hprof_start(HPROF_CPU, "two.prof") == 0 && hprof_start(HPROF_HEAP, "heap") == 0);
    round_two(0.1);
    assert(errno == EDOM);
}

static __attribute__((noinline)) void lose_blocks(void)
{
    kept_block = malloc(100);
    kept_block = malloc(20);
    assert(hprof_ignore_object(kept_block) == 0);
    kept_block = malloc(3);
    assert(hprof_ignore_object(kept_block) == 0 && hprof_unignore_object(kept_block) == 0);
    hprof_ignore_begin();
    kept_block = malloc(4000);
    hprof_ignore_end();
    kept_block = NULL;
}

static void check_leaks(void)
{
    struct hprof_leaks leaks;
    assert(hprof_check_leaks(&leaks) == 0 && leaks.blocks == 0);
    lose_blocks();
    assert(hprof_check_leaks(&leaks) == 0 && leaks.blocks == 2 && leaks.bytes == 103);
}
// NOLINTEND(bugprone-assert-side-effect)

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "leaks"))
        check_leaks();
    else
        profile();
    return 0;
}
