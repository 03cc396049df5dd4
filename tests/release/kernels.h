/* The stand-in's kernels, for a program that was compiled against another release's header and so
 * cannot include the stand-in's. */
#ifndef GT_TESTS_RELEASE_KERNELS_H
#define GT_TESTS_RELEASE_KERNELS_H

#include <gridtune.h>

enum { ITEMS = 1000, FASTEST_BLOCK = 96 };

/* What the kernels' one argument points at. Each sets `numbers` to 1, 2, 3..., adds 1 to each of
 * `counts`, and adds ITEMS to `total`. */
typedef struct outputs {
    float numbers[ITEMS];
    int counts[ITEMS];
    int total;
} outputs;

/* Each takes half as long as the one before it. The last gets `total` wrong. */
typedef enum kernel_kind { SLOW, FAST, WRONG, KERNEL_KINDS } kernel_kind;

gridtune_function function_of(kernel_kind kind);

void wait_for_gpu(void);

#endif
