/* The older name of gperftools/heap-checker.h. */
#include "../gperftools/heap-checker.h"
