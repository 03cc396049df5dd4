#include "run/hints.h"

#include "base/hash.h"
#include "derive/serve.h"

uint64_t gt_hint_key(const char *symbol, const uint32_t grid[3], const uint32_t block[3])
{
    uint64_t shape = gt_hash(block, 3 * sizeof *block, gt_derived_buckets(grid, block));
    return gt_hash(symbol, strlen(symbol), shape);
}

void gt_hints_add(gt_hints *hints, const gt_hint *hint)
{
    gt_hint *pair = hints->places[hint->key % GT_COUNT(hints->places)];
    gt_hint *cheaper = &pair[pair[0].key && (!pair[1].key || pair[1].share < pair[0].share)];
    if (!cheaper->key || cheaper->share < hint->share)
        *cheaper = *hint;
}

gt_hint gt_hints_find(const gt_hints *hints, uint64_t key)
{
    const gt_hint *pair = hints->places[key % GT_COUNT(hints->places)];
    return pair[0].key == key ? pair[0] : pair[1].key == key ? pair[1] : (gt_hint){0};
}
