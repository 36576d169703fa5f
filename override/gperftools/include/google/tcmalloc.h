/* The older name of gperftools/tcmalloc.h. */
#include "../gperftools/tcmalloc.h"
