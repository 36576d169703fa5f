/* The older name of gperftools/stacktrace.h. */
#include "../gperftools/stacktrace.h"
