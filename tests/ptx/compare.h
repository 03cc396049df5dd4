/* Compares variants with their original in the interpreter. */
#ifndef GT_TESTS_PTX_COMPARE_H
#define GT_TESTS_PTX_COMPARE_H

#include "ptx/interpreter.h"
#include "support/variants.h"

typedef struct original {
    const char *about; /* for messages */
    const ptx_program *program;
    gt_derivable derivable;
    ptx_launch launch;
    ptx_memory *memory; /* as the launch left it */
    ptx_outcome outcome;
} original;

/* Runs the launch, in both orders of threads. Free the memory afterwards. */
void run_original(original *kernel);

/* Fails the test unless each launch of the variant does what the original's did. Returns the
 * outcome of the last. */
ptx_outcome compare_variant(const original *kernel, const gt_derive_request *request);

/* Returns the number of variants. */
size_t compare_all_variants(const original *kernel);

#endif
