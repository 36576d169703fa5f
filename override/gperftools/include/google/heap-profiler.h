/* The older name of gperftools/heap-profiler.h. */
#include "../gperftools/heap-profiler.h"
