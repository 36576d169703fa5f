/* Stands in front of the calls by which a server gives up its right to the profiles' folder. They
 * are as safe in signal handlers and vfork children as libc's. */
#include "process/next.h"
#include "process/profiles.h"

#include <unistd.h>

/* A server that switches users for each request keeps the files open, or each switch would write.
 */
static int after_change(bool is_for_good, int result)
{
    if (is_for_good)
        profiles_after_losing_rights();
    return result;
}

static void before_change(uid_t effective)
{
    if (effective != SAME_USER && profiles_belong_here() && effective != geteuid())
        profiles_before_losing_rights(effective);
}

EXPORT int setuid(uid_t user)
{
    before_change(user);
    return after_change(true, NEXT(setuid)(user));
}

EXPORT int seteuid(uid_t effective)
{
    before_change(effective);
    return NEXT(seteuid)(effective);
}

EXPORT int setreuid(uid_t real, uid_t effective)
{
    before_change(effective);
    return after_change(real == effective && real != 0, NEXT(setreuid)(real, effective));
}

EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
    before_change(effective);
    return after_change(effective == saved && saved != 0, NEXT(setresuid)(real, effective, saved));
}

EXPORT int chroot(const char *path)
{
    profiles_before_losing_rights(SAME_USER);
    return after_change(true, NEXT(chroot)(path));
}
