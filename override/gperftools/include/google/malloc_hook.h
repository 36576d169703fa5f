/* The older name of gperftools/malloc_hook.h. */
#include "../gperftools/malloc_hook.h"
