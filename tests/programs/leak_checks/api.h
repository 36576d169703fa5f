/* hprof.h's leak functions, for a program that gets the library by preloading. */
#pragma once

#include "../leaks/case.h"

#include <hprof.h>

#pragma weak hprof_check_leaks
#pragma weak hprof_ignore_object
#pragma weak hprof_unignore_object
#pragma weak hprof_ignore_begin
#pragma weak hprof_ignore_end

HELPER uint64_t leaked_blocks(void)
{
    struct hprof_leaks leaks = {0};
    scrub();
    REQUIRE(hprof_check_leaks(&leaks) == 0);
    return leaks.blocks;
}
