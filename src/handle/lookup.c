#include "handle/lookup.h"

#include "base/input.h"
#include "handle/source.h"
#include "space/axes.h"

#include <inttypes.h>

#define COLD __attribute__((cold, noinline))
#define HOT __attribute__((flatten))

COLD static gridtune_status refuse(const gridtune_kernel *kernel, const gt_shape *shape,
                                   const gridtune_call *call, gt_refusal refusal)
{
    gt_config_text text;
    gt_reason reason;
    return gt_fail(
        GRIDTUNE_ERROR_ILLEGAL, "%s%s cannot launch at %" PRIu64 " x %" PRIu64 " x %" PRIu64 ": %s",
        gt_config_equal(&shape->config, &kernel->space.baseline) ? "the baseline " : "",
        gt_config_write(&kernel->space, &shape->config, &text), call->extent[0], call->extent[1],
        call->extent[2], gt_refusal_reason(&kernel->space, shape, call, refusal, &reason));
}

gridtune_status gt_plan_exactly(const gridtune_kernel *kernel, const gt_shape *shape,
                                const gridtune_call *call, gridtune_plan *plan)
{
    gt_refusal refusal = gt_shape_plan(&kernel->space, shape, call, plan);
    return refusal == GT_LEGAL ? GRIDTUNE_OK : refuse(kernel, shape, call, refusal);
}

COLD static void log_serving(gridtune_kernel *kernel, const gridtune_call *call,
                             const gridtune_plan *plan, const gt_shape *refused, gt_refusal refusal)
{
    static const char *const why[] = {
        [GRIDTUNE_ORIGIN_BASELINE] = "no winner is known for this size",
        [GRIDTUNE_ORIGIN_EXACT] = "it won at this size",
        [GRIDTUNE_ORIGIN_NEAREST] = "it won at a size near this one",
        [GRIDTUNE_ORIGIN_PINNED] = "a pin forces it",
    };
    /* Shapes are aligned, which leaves the low bits for the rest of the answer. */
    uintptr_t answer = (uintptr_t)plan->config | plan->origin | (refusal != GT_LEGAL) << 2;
    if (atomic_exchange(&kernel->last_logged, answer) == answer)
        return;
    gt_config_text text;
    gt_reason reason;
    const char *cause = why[plan->origin];
    if (refusal != GT_LEGAL)
        cause = gt_refusal_reason(&kernel->space, refused, call, refusal, &reason);
    else if (!refused && kernel->tuner->settings.mode == GRIDTUNE_MODE_OFF)
        cause = "the mode is off";
    gt_log(gt_kernel_logger(kernel), GRIDTUNE_LOG_INFO,
           "%s: serving %s at %" PRIu64 " x %" PRIu64 " x %" PRIu64 " (%s: %s%s)",
           kernel->identity.kernel, gt_config_write(&kernel->space, plan->config, &text),
           call->extent[0], call->extent[1], call->extent[2], gridtune_origin_name(plan->origin),
           refusal != GT_LEGAL ? "the winner or pin cannot launch here: " : "", cause);
}

COLD static gridtune_status fail_as_not_tuned(const gridtune_kernel *kernel,
                                              const gridtune_call *call)
{
    return gt_fail(GRIDTUNE_ERROR_NOT_TUNED,
                   "%s: no winner is cached for %" PRIu64 " x %" PRIu64 " x %" PRIu64
                   " on %s, and strict is set",
                   kernel->identity.kernel, call->extent[0], call->extent[1], call->extent[2],
                   kernel->identity.device);
}

static void plan_nothing(const gridtune_kernel *kernel, const gridtune_call *call,
                         gridtune_plan *plan)
{
    const gt_shape *shape = &kernel->baseline;
    const unsigned *block = shape->config.block;
    gridtune_plan nothing = {.function = shape->variant->function.kernel,
                             .block = {block[0], block[1], block[2]},
                             .args = call->args,
                             .config = &shape->config};
    gt_copy_out(plan, &nothing);
}

/* The pin or winner, or NULL. */
static const gt_shape *choose(gridtune_kernel *kernel, const gt_key *key, gridtune_origin *origin)
{
    const gt_shape *shape = kernel->pin;
    *origin = GRIDTUNE_ORIGIN_PINNED;
    if (shape)
        return shape;
    const gt_entry *entry = gt_winners_find(&kernel->winners, key);
    *origin = GRIDTUNE_ORIGIN_EXACT;
    if (entry && (shape = entry->shape))
        return shape;
    *origin = GRIDTUNE_ORIGIN_NEAREST;
    if ((entry && entry->keeps_baseline) || (kernel->space.flags & GRIDTUNE_BITWISE))
        return NULL;
    return gt_winners_nearest(&kernel->winners, key, GT_NEAREST_REACH);
}

/* The largest extent in a bucket. */
static uint64_t top_of(unsigned bucket)
{
    return bucket < 2 ? 1 : ((UINT64_C(3) + bucket % 2) << (bucket / 2 - 1)) - 1;
}

/* Whether a ready plan is right for every extent in the key's buckets. */
static bool suits_buckets(const gt_shape *shape, const gt_key *key)
{
    if (!shape->plain || (shape->items[0] | shape->items[1] | shape->items[2]) >> 32)
        return false;
    gridtune_call largest = {0};
    for (int d = 0; d < 3; d++)
        largest.extent[d] = top_of((uint8_t)(key->buckets >> 8 * d));
    return gt_shape_cover(shape, &largest, &(gridtune_plan){0}) == GT_LEGAL;
}

/* `shape` is NULL for the baseline. `seen` was in the memo before the shape was chosen. */
static void remember(gridtune_kernel *kernel, const gt_key *key, const gt_shape *shape,
                     gridtune_origin origin, _Atomic gt_memo *memo, gt_memo seen)
{
    const gt_ready_plan *ready =
        shape ? gt_winners_ready_plan(shape, origin) : &kernel->ready_baseline;
    if ((shape && !suits_buckets(shape, key)) ||
        ((!shape || gt_ready_doubts(ready)) && !suits_buckets(&kernel->baseline, key)))
        return;
    uint64_t address = (uintptr_t)ready;
    uint16_t tag = gt_memo_tag((uint8_t)(key->buckets >> 8), (uint8_t)(key->buckets >> 16));
    tag |= gt_ready_doubts(ready) ? GT_MEMO_DOUBTS : 0;
    if (address >> (64 - GT_MEMO_TAG_BITS) == 0)
        atomic_compare_exchange_strong(memo, &seen, address << GT_MEMO_TAG_BITS | tag);
}

/* A kernel with no bounds check is right at every size that its block divides. */
static bool has_untried_edge(const gridtune_kernel *kernel, const gt_shape *winner,
                             const gridtune_call *call)
{
    bool may_have_clusters = call->attribute_count > 0 || winner->variant->limits.cluster[0];
    unsigned doubts = gt_ready_doubts(gt_winners_ready_plan(winner, GRIDTUNE_ORIGIN_EXACT));
    if (may_have_clusters && !(kernel->space.flags & GRIDTUNE_ONLINE))
        doubts = 7;
    for (int d = 0; doubts >> d; d++) {
        uint64_t step = may_have_clusters ? gt_shape_step(winner, call, d) : winner->items[d];
        if (doubts >> d & 1 && call->extent[d] % step != 0 &&
            gt_winners_tried_extent(winner, d) % step == 0 &&
            call->extent[d] % gt_shape_step(&kernel->baseline, call, d) == 0)
            return true;
    }
    return false;
}

static inline bool is_only_ragged(const gridtune_kernel *kernel, const gridtune_call *call,
                                  const gt_ready_plan *ready, int dimension)
{
    return gt_ready_doubts(ready) >> dimension & 1 &&
           gt_ready_is_ragged(ready, dimension, call->extent[dimension]) &&
           !gt_ready_is_ragged(&kernel->ready_baseline, dimension, call->extent[dimension]);
}

HOT gridtune_status gt_serve_by_edges(const gridtune_kernel *kernel, const gridtune_call *call,
                                      gridtune_plan *plan, const gt_ready_plan *ready)
{
    if (is_only_ragged(kernel, call, ready, 0) || is_only_ragged(kernel, call, ready, 1) ||
        is_only_ragged(kernel, call, ready, 2))
        ready = &kernel->ready_baseline;
    gt_ready_fill(ready, call->extent, call->args, plan);
    return GRIDTUNE_OK;
}

static inline gridtune_status serve(gridtune_kernel *kernel, const gridtune_call *call,
                                    gridtune_plan *plan)
{
    if (gt_call_is_empty(call)) {
        plan_nothing(kernel, call, plan);
        return GRIDTUNE_OK;
    }
    plan->ticket = NULL;
    gt_key key = gt_key_of(call->extent, call->keys);
    _Atomic gt_memo *memo = gt_memo_of(&kernel->winners, (uint8_t)key.buckets,
                                       (uint8_t)(key.buckets >> 8), (uint8_t)(key.buckets >> 16));
    gt_memo seen = *memo;
    const gt_shape *shape = choose(kernel, &key, &plan->origin);
    if (plan->origin == GRIDTUNE_ORIGIN_NEAREST && kernel->tuner->settings.strict)
        return fail_as_not_tuned(kernel, call);
    /* A memo that is in use is never taken over, so that launches do not keep writing to it. */
    if ((uint16_t)seen == 0 && key.hash == 0 && plan->origin != GRIDTUNE_ORIGIN_PINNED &&
        !kernel->logs_serving)
        remember(kernel, &key, shape, plan->origin, memo, seen);
    gt_refusal refusal = shape ? gt_shape_plan(&kernel->space, shape, call, plan) : GT_LEGAL;
    if (shape && refusal == GT_LEGAL && plan->origin != GRIDTUNE_ORIGIN_PINNED &&
        has_untried_edge(kernel, shape, call))
        refusal = GT_REFUSED_RAGGED_EDGE;
    if (!shape || refusal != GT_LEGAL) {
        plan->origin = GRIDTUNE_ORIGIN_BASELINE;
        GT_TRY(gt_about(kernel->identity.kernel,
                        gt_plan_exactly(kernel, &kernel->baseline, call, plan)));
    }
    if (kernel->logs_serving)
        log_serving(kernel, call, plan, shape, refusal);
    return GRIDTUNE_OK;
}

gridtune_status gt_kernel_admit(const gridtune_kernel *kernel, const gridtune_config *config,
                                gridtune_config *normal)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_given(config));
    GT_TRY(gt_config_check_reserved(config));
    *normal = gt_config_normal(&kernel->space, config);
    return gt_about(kernel->identity.kernel, gt_space_admits(&kernel->space, normal));
}

gridtune_status gt_kernel_shape(const gridtune_kernel *kernel, const gridtune_config *config,
                                gt_shape *shape)
{
    gridtune_config normal;
    GT_TRY(gt_kernel_admit(kernel, config, &normal));
    if (kernel->builds)
        GT_TRY(gt_about(kernel->identity.kernel, gt_source_require(kernel, normal.variant)));
    *shape = gt_shape_of(&kernel->space, &normal);
    return GRIDTUNE_OK;
}

HOT gridtune_status gt_lookup_fully(gridtune_kernel *kernel, const gridtune_call *call,
                                    gridtune_plan *plan)
{
    GT_TRY(gt_check_call(kernel, call));
    GT_TRY(gt_check_sized(plan, "GRIDTUNE_PLAN_INIT"));
    return serve(kernel, call, plan);
}
