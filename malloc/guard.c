#include "malloc/guard.h"

__thread struct guard_state guard_state;
