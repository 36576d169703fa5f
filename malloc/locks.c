#include "malloc/locks.h"

__thread struct locks_state locks_state;
