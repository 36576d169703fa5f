/* The older name of gperftools/malloc_extension_c.h. */
#include "../gperftools/malloc_extension_c.h"
