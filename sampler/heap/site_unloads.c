#include "sampler/heap/site_unloads.h"

#include "base/compiler.h"
#include "malloc/observer.h"

/* Asking after more libraries at each of the loader's calls would cost more than new caches. */
enum { WORD_BITS = 64, MOST_WATCHED = 64 };

/* A bit for each module that can be unloaded, and that a cache may hold a frame of. */
static _Atomic uint64_t watched[MODULE_LIMIT / WORD_BITS];

void site_unloads_note_frames(const struct frame *const *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        _Atomic uint64_t *word = &watched[frames[i]->module / WORD_BITS];
        uint64_t bit = UINT64_C(1) << frames[i]->module % WORD_BITS;
        if (frames[i]->may_unload && !(*word & bit))
            *word |= bit;
    }
}

static bool may_have_unloaded(void)
{
    size_t asked = 0;
    for (size_t word = 0; word < COUNT_OF(watched); word++) {
        for (uint64_t bits = watched[word]; bits; bits &= bits - 1) {
            module_id id = (module_id)(word * WORD_BITS + __builtin_ctzll(bits));
            if (++asked > MOST_WATCHED || !module_place_is_taken(id))
                return true;
        }
    }
    return false;
}

/* Most of its calls are for a new thread's variables, and follow no unloading. */
bool site_unloads_mind_loader(const struct frame *caller)
{
    const struct module *module = module_get(caller->module);
    bool is_loader = module && module->is_loader;
    if (is_loader && may_have_unloaded()) {
        for (size_t word = 0; word < COUNT_OF(watched); word++)
            watched[word] = 0;
        malloc_forget_sites();
    }
    return is_loader;
}
