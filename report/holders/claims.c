#include "report/holders/claims.h"

#include <stdlib.h>

/* While a block has no route, its record's holder is its number in `waiting` plus one. */
static struct waiting_block *waiting_at(const struct claims *claims, uint32_t index)
{
    const struct block_record *record = &claims->blocks->all[index];
    return !record->route_plus_one && record->holder ? &claims->waiting.items[record->holder - 1]
                                                     : NULL;
}

/* False, with the pointer kept for later, if its holder waits. */
static bool find_step(struct claims *claims, struct pointer_place *place, uint32_t target)
{
    if (place->step != NO_INDEX)
        return true;
    struct waiting_block *holder = waiting_at(claims, place->holder);
    if (holder) {
        struct waiting_pointer pointer = {place->offset, target, holder->last_pointer};
        holder->last_pointer = ARRAY_PUSH(&claims->pointers, pointer);
        return false;
    }
    place->step =
        routes_step(claims->routes, blocks_route(claims->blocks, place->holder), place->offset);
    return true;
}

static bool yields(const struct claims *claims, struct pointer_place place)
{
    return claims->routes->steps.items[place.step].yields;
}

static void charge(struct claims *claims, struct pointer_place place, uint32_t index,
                   const struct block_facts *facts)
{
    blocks_add(claims->blocks, index, place.holder,
               routes_arrive(claims->routes, place.step, facts), facts->bytes);
}

static void end_wait(struct claims *claims, struct pointer_place place,
                     const struct waiting_block *block)
{
    charge(claims, place, block->index, &block->facts);
    ARRAY_PUSH(&claims->placed, block - claims->waiting.items);
}

static void follow(struct claims *claims, struct pointer_place place, uint32_t index)
{
    if (!find_step(claims, &place, index) || yields(claims, place))
        return;
    const struct waiting_block *block = waiting_at(claims, index);
    if (block)
        end_wait(claims, place, block);
    else
        blocks_add_pointer(claims->blocks, claims->routes, place.holder, place.step, index);
}

static void follow_placed(struct claims *claims)
{
    for (size_t i = 0; i < claims->placed.count; i++) {
        const struct waiting_block *block = &claims->waiting.items[claims->placed.items[i]];
        for (uint32_t at = block->last_pointer; at != NO_INDEX;
             at = claims->pointers.items[at].previous) {
            const struct waiting_pointer *pointer = &claims->pointers.items[at];
            follow(claims, (struct pointer_place){block->index, NO_INDEX, pointer->offset},
                   pointer->target);
        }
    }
    claims->placed.count = 0;
}

/* Returns its number in `waiting`. */
static uint32_t begin_wait(struct claims *claims, struct pointer_place place, uint32_t index,
                           const struct block_facts *facts)
{
    uint32_t number =
        ARRAY_PUSH(&claims->waiting, (struct waiting_block){index, NO_INDEX, place, *facts});
    claims->blocks->all[index].holder = number + 1;
    return number;
}

void claims_add_first(struct claims *claims, struct pointer_place place, uint32_t index,
                      const struct block_facts *facts)
{
    if (find_step(claims, &place, index) && !yields(claims, place))
        charge(claims, place, index, facts);
    else
        begin_wait(claims, place, index, facts);
}

void claims_add_further(struct claims *claims, struct pointer_place place, uint32_t index)
{
    follow(claims, place, index);
    follow_placed(claims);
}

static bool has_type(const struct claims *claims, struct pointer_place place)
{
    const struct routes *routes = claims->routes;
    return routes->all.items[routes->steps.items[place.step].from].shape.kind != SHAPE_UNKNOWN;
}

void claims_add_first_in_frame(struct claims *claims, struct pointer_place place, uint32_t index,
                               const struct block_facts *facts)
{
    if (has_type(claims, place)) {
        claims_add_first(claims, place, index, facts);
    } else {
        uint32_t number = begin_wait(claims, place, index, facts);
        ARRAY_PUSH(&claims->unnamed, number);
    }
}

void claims_add_further_in_frame(struct claims *claims, struct pointer_place place, uint32_t index)
{
    if (has_type(claims, place) && waiting_at(claims, index))
        claims_add_further(claims, place, index);
}

static void settle(struct claims *claims, struct waiting_block *block)
{
    if (!blocks_has_route(claims->blocks, block->index) &&
        find_step(claims, &block->first, block->index)) {
        end_wait(claims, block->first, block);
        follow_placed(claims);
    }
}

void claims_settle_frames(struct claims *claims)
{
    ARRAY_EACH (number, &claims->unnamed)
        settle(claims, &claims->waiting.items[*number]);
    claims->unnamed.count = 0;
}

/* A block's first holder comes before it, and so has its route by then. */
void claims_settle(struct claims *claims)
{
    ARRAY_EACH (block, &claims->waiting)
        settle(claims, block);
}

void claims_free(struct claims *claims)
{
    free(claims->waiting.items);
    free(claims->pointers.items);
    free(claims->unnamed.items);
    free(claims->placed.items);
}
