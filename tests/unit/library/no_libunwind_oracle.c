/* Stands in for libunwind_oracle.c on a machine that has LLVM's libunwind, or none. */
#include "libunwind_oracle.h"

#include <criterion/criterion.h>

const char *oracle_load(void)
{
    cr_skip_test("libunwind-dev is not installed");
    return "no libunwind";
}

enum unwinder_result oracle_step(struct unwinder_frame *frame)
{
    (void)frame;
    return UNWINDER_FAILED;
}
