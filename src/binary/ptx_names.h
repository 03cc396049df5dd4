/* The tokens of a PTX function, and what their names stand for. Stored fingerprints are hashes of
 * these, so this reading can never change. ptx/ir.h has the one that variants are made from. */
#ifndef GT_BINARY_PTX_NAMES_H
#define GT_BINARY_PTX_NAMES_H

#include "ptx/module.h"

typedef enum gt_name_kind {
    GT_NAME_UNKNOWN, /* nothing declares it: a special register, for instance */
    GT_NAME_REGISTER,
    GT_NAME_LOCAL, /* any other thing that the body declares, and the function's result */
    GT_NAME_PARAMETER,
    GT_NAME_VARIABLE, /* of the module */
    GT_NAME_FUNCTION
} gt_name_kind;

/* Scopes are not told apart: all that is spelled alike in a function is one name. */
typedef struct gt_ptx_name {
    gt_span text;
    gt_name_kind kind;
    size_t index;     /* of a parameter, variable or function */
    size_t first_use; /* a token's index */
    uint64_t range;   /* 6 for the %r of "%r<6>" */
} gt_ptx_name;

typedef struct gt_ptx_token {
    gt_span text;
    gt_ptx_name *name; /* or NULL. "%tid.x" has the name "%tid" */
    enum { GT_OTHER_TOKEN, GT_STARTS_LABEL, GT_STARTS_DIRECTIVE, GT_NAMES_INSTRUCTION } role;
} gt_ptx_token;

typedef struct gt_ptx_body {
    gt_ptx_token *tokens; /* without line information */
    gt_ptx_name *names;
    size_t token_count, name_count;
} gt_ptx_body;

gridtune_status gt_ptx_read_body(gt_heap *heap, const gt_ptx_module *module,
                                 const gt_ptx_function *function, gt_ptx_body *body);

#endif
