/* PTX for another architecture may have taken other __CUDA_ARCH__ branches. These compare what it
 * assembles to with the code that runs. Other PTX passes both. A refusal is GRIDTUNE_ERROR_ILLEGAL,
 * with the reason. */
#ifndef GT_DERIVE_ORIGIN_H
#define GT_DERIVE_ORIGIN_H

#include "binary/code.h"
#include "compile/ptxas.h"

/* It must give the same instructions, which refer to the same things. */
gridtune_status gt_prove_origin(const gt_code *code, gt_ptxas *ptxas);

/* The same, in at most a few seconds, before a program is made to wait for a capture. */
gridtune_status gt_prove_origin_alone(const gt_code *code);

/* What even --unproved needs: the same parameters, bounds and shared memory. */
gridtune_status gt_check_origin(const gt_code *code, const char *symbol, gt_ptxas *ptxas);

#endif
