/* The older name of gperftools/profiler.h. */
#include "../gperftools/profiler.h"
