/* The memory that a call's trials may write: all that its launch reaches, less what the PTX of its
 * variants shows that they leave alone. */
#ifndef GT_VERIFY_FOOTPRINT_H
#define GT_VERIFY_FOOTPRINT_H

#include "verify/options.h"
#include "verify/reach.h"

/* A function's parameters, with room for a copy of its arguments. */
typedef struct gt_argument_layout {
    struct gt_argument_layout *next;
    const void *kernel;
    const gt_gpu_parameter *parameters; /* NULL if they cannot be learnt */
    size_t count;
    void **args;
    const gt_ptx_module *ptx; /* or NULL */
    const char *symbol;
} gt_argument_layout;

/* Starts as zeros. */
typedef struct gt_footprint {
    const gt_trial_options *options;
    const gridtune_call *call;
    gt_reach reach; /* the marks of its regions are the answer */
    gt_argument_layout *layouts;
    gt_span latest_image;
    bool is_opaque;   /* other arguments would not keep the launch away from the program's memory */
    bool is_complete; /* the PTX shows every pointer that is written through */
    bool is_declared; /* and each of them leads into a declared buffer */
} gt_footprint;

/* Only reads. Refuses a launch that writes memory which cannot be protected. Call it before
 * allocating, or a stale pointer may lead to that. */
gridtune_status gt_footprint_find(gt_footprint *footprint, const gt_trial_options *options,
                                  const gridtune_call *call);

/* Adds what `prepare` has put into a candidate's arguments. */
gridtune_status gt_footprint_add_plan(gt_footprint *footprint, const gridtune_plan *plan);

gridtune_status gt_footprint_layout(gt_footprint *footprint, const void *kernel,
                                    const gt_argument_layout **layout);

void gt_footprint_free(gt_footprint *footprint);

#endif
