/* A second unit, for LTO to inline from and for dwz to share with. */
#include "plain.h"

long other_unit(long value)
{
    return innermost(value) + innermost(value + sink);
}
