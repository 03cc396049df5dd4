#include "kernel/lookup.h"

#include "base/input.h"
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
static inline const gt_shape *choose(gridtune_kernel *kernel, const gridtune_call *call,
                                     gridtune_origin *origin)
{
    const gt_shape *shape = kernel->pin;
    *origin = GRIDTUNE_ORIGIN_PINNED;
    if (shape)
        return shape;
    gt_key key = gt_key_of(call->extent, call->keys);
    gt_choice choice = gt_winners_search(&kernel->winners, &key);
    *origin = GRIDTUNE_ORIGIN_EXACT;
    if (choice && !gt_choice_is_nearest(choice))
        return gt_choice_shape(choice);
    *origin = GRIDTUNE_ORIGIN_NEAREST;
    return kernel->space.flags & GRIDTUNE_BITWISE ? NULL : gt_choice_shape(choice);
}

static inline gridtune_status serve(gridtune_kernel *kernel, const gridtune_call *call,
                                    gridtune_plan *plan)
{
    if (gt_call_is_empty(call)) {
        plan_nothing(kernel, call, plan);
        return GRIDTUNE_OK;
    }
    plan->ticket = NULL;
    const gt_shape *shape = choose(kernel, call, &plan->origin);
    if (plan->origin == GRIDTUNE_ORIGIN_NEAREST && kernel->tuner->settings.strict)
        return fail_as_not_tuned(kernel, call);
    gt_refusal refusal = shape ? gt_shape_plan(&kernel->space, shape, call, plan) : GT_LEGAL;
    if (!shape || refusal != GT_LEGAL) {
        plan->origin = GRIDTUNE_ORIGIN_BASELINE;
        GT_TRY(gt_about(kernel->identity.kernel,
                        gt_plan_exactly(kernel, &kernel->baseline, call, plan)));
    }
    if (kernel->logs_serving)
        log_serving(kernel, call, plan, shape, refusal);
    return GRIDTUNE_OK;
}

gridtune_status gt_kernel_shape(const gridtune_kernel *kernel, const gridtune_config *config,
                                gt_shape *shape)
{
    GT_TRY(gt_check_given(kernel));
    GT_TRY(gt_check_given(config));
    GT_TRY(gt_config_check_reserved(config));
    gridtune_config normal = gt_config_normal(&kernel->space, config);
    GT_TRY(gt_about(kernel->identity.kernel, gt_space_admits(&kernel->space, &normal)));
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
