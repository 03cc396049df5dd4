/* Checks on what a program hands in: sized structs, arrays of them, and names. */
#ifndef GT_BASE_INPUT_H
#define GT_BASE_INPUT_H

#include "base/error.h"

#include <stdbool.h>

#define GT_END_OF(type, field) (offsetof(type, field) + sizeof(__typeof__(((type *)0)->field)))

/* The size at which a public struct was first released. It may have grown since. */
/* clang-format off */
#define gt_first_size(pointer) _Generic(*(pointer),                                                \
    gridtune_options: GT_END_OF(gridtune_options, log_user),                                       \
    gridtune_buffer: GT_END_OF(gridtune_buffer, compare),                                          \
    gridtune_field: GT_END_OF(gridtune_field, tolerance),                                          \
    gridtune_call: GT_END_OF(gridtune_call, user),                                                 \
    gridtune_plan: GT_END_OF(gridtune_plan, ticket),                                               \
    gridtune_variant: GT_END_OF(gridtune_variant, size_multiple),                                  \
    gridtune_axis: GT_END_OF(gridtune_axis, reserved),                                             \
    gridtune_kernel_desc: GT_END_OF(gridtune_kernel_desc, tag),                                    \
    gridtune_argument: GT_END_OF(gridtune_argument, reserved),                                     \
    gridtune_source: GT_END_OF(gridtune_source, jobs),                                             \
    gridtune_result: GT_END_OF(gridtune_result, launches),                                         \
    gridtune_team: GT_END_OF(gridtune_team, maximum),                                              \
    gridtune_tune_options: GT_END_OF(gridtune_tune_options, team),                                 \
    gridtune_timing: GT_END_OF(gridtune_timing, spread))
/* clang-format on */

/* The fields of the first release may then be used in place. For later ones, or for the struct as a
 * whole, use gt_copy_in and gt_copy_out. */
#define gt_is_sized(pointer) ((pointer) && (pointer)->struct_size >= gt_first_size(pointer))

/* Between a program's struct, which may be shorter or longer, and ours of the same type. Fields
 * that the program's lacks read as zero, and its own struct_size is never changed. */
#define gt_copy_in(ours, theirs) gt_copy_fields_in(ours, sizeof *(ours), theirs)
#define gt_copy_out(theirs, ours) gt_copy_fields_out(theirs, ours, sizeof *(ours))
void gt_copy_fields_in(void *ours, size_t our_size, const void *theirs);
void gt_copy_fields_out(void *theirs, const void *ours, size_t our_size);

#define gt_check_sized(pointer, start)                                                             \
    (gt_is_sized(pointer) ? GRIDTUNE_OK                                                            \
                          : gt_fail(GRIDTUNE_ERROR_INVALID,                                        \
                                    "%s is NULL, or was not started from %s", #pointer, start))

#define gt_check_given(pointer)                                                                    \
    ((pointer) ? GRIDTUNE_OK : gt_fail(GRIDTUNE_ERROR_INVALID, "%s is NULL", #pointer))

/* Element `index` of an array whose stride is its first element's struct_size. */
#define gt_element(array, index)                                                                   \
    ((__typeof__(array))((const char *)(array) + (index) * (array)->struct_size))

/* A name, version or tag: 1 to GRIDTUNE_MAX_NAME bytes of UTF-8, with no control character. */
gridtune_status gt_check_name(const char *what, const char *name);

/* A list of at most GRIDTUNE_MAX_AXIS_VALUES strings, of which none is NULL. */
gridtune_status gt_check_texts(const char *what, const char *const *texts, size_t count);

#endif
