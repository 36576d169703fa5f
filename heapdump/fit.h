/* Scales the rows of an estimate to a total that is known better. Each row has a part that is
 * certain, such as the sampled blocks themselves, and only the rest is scaled. */
#pragma once

#include <stdint.h>

struct fit {
    /* Over all rows. */
    int64_t estimated, certain;
    /* What the uncertain parts have yet to get, and what those still to come were estimated at. */
    int64_t wanted, offered;
};

static inline void fit_add(struct fit *fit, int64_t estimated, int64_t certain)
{
    fit->estimated += estimated;
    fit->certain += certain < estimated ? certain : estimated;
}

/* Call once all rows are added. A fit without a total changes nothing. */
static inline void fit_aim(struct fit *fit, int64_t total)
{
    fit->offered = fit->estimated - fit->certain;
    fit->wanted = total > fit->certain ? total - fit->certain : 0;
}

/* For each row once more. Afterwards `wanted` is what no row could take. */
static inline int64_t fit_apply(struct fit *fit, int64_t estimated, int64_t certain)
{
    int64_t uncertain = estimated - certain;
    if (uncertain <= 0 || uncertain > fit->offered)
        return estimated;
    int64_t share = (int64_t)((__int128)uncertain * fit->wanted / fit->offered);
    fit->offered -= uncertain;
    fit->wanted -= share;
    return certain + share;
}
