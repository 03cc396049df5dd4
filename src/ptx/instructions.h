/* What is known about single PTX instructions and special registers. */
#ifndef GT_PTX_INSTRUCTIONS_H
#define GT_PTX_INSTRUCTIONS_H

#include "ptx/body.h"

/* Whose threads something involves, from the narrowest to the widest. */
typedef enum gt_scope { GT_SCOPE_THREAD, GT_SCOPE_WARP, GT_SCOPE_BLOCK, GT_SCOPE_UNKNOWN } gt_scope;

gt_scope gt_instruction_scope(const gt_ptx_statement *instruction);
gt_scope gt_special_register_scope(gt_span name);

/* Whether other threads' instructions may come between this and the next, in the same real thread,
 * and it knows of no shared memory but what it addresses. */
bool gt_can_interleave(const gt_ptx_statement *instruction);

/* A volatile, relaxed or acquire load, which may see another thread's store at any time. */
bool gt_is_ordered_load(const gt_ptx_statement *statement);

bool gt_uses_texture(const gt_ptx_statement *instruction);

/* An index register is numbered 3 * kind + dimension. */
enum { GT_TID, GT_CTAID, GT_NTID, GT_NCTAID, GT_INDEX_KINDS, GT_INDEX_COUNT = 3 * GT_INDEX_KINDS };
extern const char *const gt_index_names[GT_INDEX_KINDS]; /* "tid" */

/* -1 unless the token is one such as %tid.x. */
int gt_index_register(const gt_ptx_token *token);

/* The token that says what a call calls. */
const gt_ptx_token *gt_call_target(const gt_ptx_statement *call);

/* A load of `count` values of `size` bytes from a fixed place in one of the function's parameters.
 */
typedef struct gt_parameter_load {
    size_t parameter, offset, size, count;
    const gt_ptx_token *results; /* commas lie between them */
    char type;                   /* 'u', 's', 'f' or 'b' */
} gt_parameter_load;

bool gt_loads_parameter(const gt_ptx_function *function, const gt_ptx_statement *statement,
                        gt_parameter_load *load);

#endif
