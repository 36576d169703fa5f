/* The older name of gperftools/malloc_extension.h. */
#include "../gperftools/malloc_extension.h"
