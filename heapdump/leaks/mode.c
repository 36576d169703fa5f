#include "heapdump/leaks/mode.h"

static bool is_exact;

void leak_check_become_exact(void)
{
    is_exact = true;
}

bool leak_check_is_exact(void)
{
    return is_exact;
}
