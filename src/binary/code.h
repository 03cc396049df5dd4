/* What an image of device code says about one of its kernels.
 *
 * An image is a fatbin, a cubin or PTX text. An architecture is written as in sm_90: 90. */
#ifndef GT_BINARY_CODE_H
#define GT_BINARY_CODE_H

#include "binary/link.h"
#include "ptx/module.h"

#define GT_CODE_REASON_SIZE 256

typedef struct gt_code_variable {
    const char *name; /* as cuModuleGetGlobal takes it */
    size_t size;
    bool constant; /* __constant__, so no kernel writes it */
    bool managed;
} gt_code_variable;

typedef struct gt_code_parameter {
    size_t offset, size;
} gt_code_parameter;

typedef struct gt_code {
    gt_span image; /* not a copy; cuModuleLoadData takes it, with a NUL added if it is PTX */
    const gt_code_variable *variables; /* of the whole module, without the compiler's own tables */
    size_t variable_count;
    const gt_code_parameter *parameters;
    size_t parameter_count;

    gt_elf cubin; /* the one that runs; with no file if the driver compiles PTX */

    /* The kernel's PTX, as a whole program, or NULL and the reason. */
    const char *ptx;
    gt_origin origin;
    gt_span objects; /* the fatbins that it came from, if those are not the image */
    char no_ptx[GT_CODE_REASON_SIZE];
    const char *ptxas_options; /* separated by spaces, as in "-O2 --fmad false" */
    char target[16];           /* for ptxas on this device: "sm_90" or "sm_90a" */
} gt_code;

/* For the code that a device of `arch` runs. Everything but the image lives in `heap`. Fails with
 * GRIDTUNE_ERROR_INVALID if that code cannot be read or lacks the kernel; missing PTX is no
 * failure. */
gridtune_status gt_code_read(gt_heap *heap, gt_span image, const char *symbol, int arch,
                             gt_code *code);

/* The same without the PTX, which is far quicker. */
gridtune_status gt_code_describe(gt_heap *heap, gt_span image, const char *symbol, int arch,
                                 gt_code *code);

/* A hash of the kernel's own code and of what it calls and reads. See fingerprint.h. */
gridtune_status gt_code_fingerprint(gt_span image, const char *symbol, int arch, uint64_t *hash);

#endif
