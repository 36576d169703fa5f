/* Stands in front of the calls by which a server gives up its right to the profiles' folder. They
 * are as safe in signal handlers and vfork children as libc's. */
#include "override/libc/rights_calls.h"

#include "process/lost_rights.h"
#include "process/next.h"
#include "process/profiles.h"

#include <sys/fsuid.h>
#include <unistd.h>

enum { UNCHANGED = -1 };

static void before_change(uid_t effective, bool is_for_good)
{
    if (effective != (uid_t)UNCHANGED && profiles_belong_here() && effective != geteuid())
        lost_rights_before_change((struct rights_change){.last_user = is_for_good ? effective : 0});
}

void rights_calls_before_raw_change(uid_t effective)
{
    before_change(effective, false);
}

/* A server that switches users for each request keeps the files open, or each switch would write.
 */
static int after_change(bool is_for_good, int result)
{
    if (is_for_good)
        lost_rights_after_change();
    return result;
}

EXPORT int setuid(uid_t user)
{
    before_change(user, true);
    return after_change(true, NEXT(setuid)(user));
}

EXPORT int seteuid(uid_t effective)
{
    before_change(effective, false);
    return NEXT(seteuid)(effective);
}

EXPORT int setreuid(uid_t real, uid_t effective)
{
    bool is_for_good = real == effective && real != 0;
    before_change(effective, is_for_good);
    return after_change(is_for_good, NEXT(setreuid)(real, effective));
}

EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
    bool is_for_good = effective == saved && saved != 0;
    before_change(effective, is_for_good);
    return after_change(is_for_good, NEXT(setresuid)(real, effective, saved));
}

EXPORT int setfsuid(uid_t user)
{
    before_change(user, false);
    return NEXT(setfsuid)(user);
}

EXPORT int chroot(const char *path)
{
    lost_rights_before_change((struct rights_change){.is_chroot = true});
    return after_change(true, NEXT(chroot)(path));
}
