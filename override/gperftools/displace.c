/* Keeps gperftools' own profilers and checker off where hprof is preloaded over it. They read the
 * same variables, and would take the timer, overwrite the files or abort. Its libraries reach these
 * internal functions through the loader, so ours come first. */
#include "base/compiler.h"

#include <stdbool.h>

/* GetUniquePathFromEnv: whether CPUPROFILE or HEAPPROFILE is set. */
EXPORT bool _Z20GetUniquePathFromEnvPKcPc(const char *variable, char *path)
{
    (void)variable, (void)path;
    return false;
}

static void do_nothing(void)
{
}

EXPORT void _Z34HeapLeakChecker_BeforeConstructorsv(void) ALIAS_OF(do_nothing);
EXPORT void _Z33HeapLeakChecker_InternalInitStartv(void) ALIAS_OF(do_nothing);
EXPORT void _Z31HeapLeakChecker_RunHeapCleanupsv(void) ALIAS_OF(do_nothing);
EXPORT void _Z32HeapLeakChecker_AfterDestructorsv(void) ALIAS_OF(do_nothing);
