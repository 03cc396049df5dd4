#include "derive/census.h"

#include "base/hash.h"
#include "derive/policy.h"
#include "store/code_hash.h"

static size_t place_of(const gt_census *census, gt_span symbol)
{
    size_t length = symbol.size < GRIDTUNE_MAX_NAME ? symbol.size : GRIDTUNE_MAX_NAME;
    return gt_hash(symbol.data, length, 0) % GT_COUNT(census->first_served);
}

static gridtune_status note(void *user, const gt_winner_record *winner)
{
    gt_census *census = user;
    census->winners++;
    census->outdated += gt_has_code(winner) && !gt_is_sound(winner);
    if (!gt_is_servable(winner))
        return GRIDTUNE_OK;
    uint16_t *place = &census->first_served[place_of(census, gt_span_of(winner->identity.kernel))];
    uint16_t first = gt_first_launch_to_serve(winner);
    *place = *place && *place < first ? *place : first;
    census->servable++;
    return GRIDTUNE_OK;
}

void gt_census_take(gt_census *census, gt_store *store)
{
    gt_store_visit(store, GT_WAIT_ONCE, (gt_cache_query){.kinds = 1U << GT_DERIVED},
                   &(gt_cache_visitor){.winner = note, .user = census});
}

unsigned gt_census_first_served(const gt_census *census, gt_span symbol)
{
    return census->first_served[place_of(census, symbol)];
}
