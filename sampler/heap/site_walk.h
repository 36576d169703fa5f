/* Finds the site of an allocation: the innermost frames of its stack, as a stack id, with the stack
 * slots that prove them. Any thread; never calls malloc. */
#pragma once

#include "malloc/observer.h"

site_finder site_walk_find;
