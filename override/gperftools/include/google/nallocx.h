/* The older name of gperftools/nallocx.h. */
#include "../gperftools/nallocx.h"
