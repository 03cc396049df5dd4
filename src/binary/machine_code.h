/* What can be told of a kernel's machine code without a disassembler. Any bytes are safe to read.
 */
#ifndef GT_BINARY_MACHINE_CODE_H
#define GT_BINARY_MACHINE_CODE_H

#include "binary/elf_file.h"

/* Whether two cubins have the same functions, with the same instructions. */
bool gt_same_machine_code(const gt_elf *a, const gt_elf *b, int arch);

/* The section with the kernel and what it calls, unless the cubin was linked. Empty if there is
 * none. */
gt_span gt_machine_code_of(const gt_elf *cubin, const char *symbol);

enum { GT_APPROXIMATIONS, GT_KINDS_OF_ARITHMETIC = 11 };

/* The number of each kind of floating-point instruction. */
typedef struct gt_arithmetic {
    uint32_t counts[GT_KINDS_OF_ARITHMETIC];
} gt_arithmetic;

/* In the kernel and what it calls, or with no symbol in the whole cubin. ptxas's own routines, such
 * as the slow path of a division, are left out. False if the instructions of `arch` are not known,
 * or memory is short. */
bool gt_count_arithmetic(const gt_elf *cubin, const char *symbol, int arch, gt_arithmetic *found);

#endif
