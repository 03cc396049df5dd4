/* The options of gridtune_open, overridden by the environment. */
#ifndef GT_HANDLE_SETTINGS_H
#define GT_HANDLE_SETTINGS_H

#include "base/heap.h"
#include "base/log.h"

#include <stdbool.h>

typedef struct gt_pin_setting {
    struct gt_pin_setting *next;
    const char *kernel; /* NULL: every kernel that the text fits */
    const char *config;
    bool used;
} gt_pin_setting;

typedef struct gt_settings {
    gt_heap heap;
    gt_logger logger;
    gridtune_mode mode;
    gridtune_effort effort;
    double budget_ms;
    bool effort_is_forced, budget_is_forced; /* by the environment */
    uint64_t seed;
    const char *cache;         /* absolute, or NULL */
    const char *cache_problem; /* why there is none, unless the user asked for none */
    const char *shipped_cache; /* absolute, or NULL */
    const char *tag;           /* or NULL */
    gt_pin_setting *pins;
    bool strict; /* it is asked for, and the mode is cached */
    bool asks_strict, require_cache, audit;
    int unproved; /* derived variants need no proof of their rounding */
    gridtune_allocator allocator;
    double online_share;
    uint64_t online_recheck;
} gt_settings;

/* `ignored` is as for gt_tuner_open. Free the heap whatever the status. The logger works whatever
 * the status. */
gridtune_status gt_settings_read(gt_settings *settings, const gridtune_options *options,
                                 const char *const *ignored);

/* Checks an effort and a budget that a program gave. */
gridtune_status gt_check_effort(gridtune_effort effort, double budget_ms);

#endif
