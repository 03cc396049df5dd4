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

/* The launch, as the passes and the contracts see it. */
gt_launch launch_of(const original *kernel);

/* Fails the test unless the variant does what the original did. */
ptx_outcome compare_variant(const original *kernel, const test_variant *variant);

/* Likewise for the variant with the levels in `config`, and with any real block that it names. */
ptx_outcome compare_config(const original *kernel, const char *config);

/* Returns the number of variants. */
size_t compare_all_variants(const original *kernel);

#endif
