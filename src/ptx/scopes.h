/* For the parser: what a name means in each scope of one function. */
#ifndef GT_PTX_SCOPES_H
#define GT_PTX_SCOPES_H

#include "ptx/ir.h"

typedef struct gt_name_scope {
    const struct gt_name_scope *outer;
    unsigned depth;
} gt_name_scope;

typedef struct gt_meaning {
    const gt_name_scope *scope;
    gt_span name;
    gt_symbol *symbol;
    gt_ir_block *label;
    struct gt_register_range *range; /* for the "%r" of "%r<6>" */
} gt_meaning;

/* A hash table. Start from zeros. */
typedef struct gt_meanings {
    gt_meaning *slots;
    size_t count, capacity;
} gt_meanings;

/* In exactly this scope, which may be NULL; all zeros but for its key if it is new. It is valid
 * until the next is added. */
gt_meaning *gt_meaning_add(gt_ir *ir, gt_meanings *all, const gt_name_scope *scope, gt_span name);

/* NULL if it has none in exactly this scope. */
gt_meaning *gt_meaning_in(const gt_meanings *all, const gt_name_scope *scope, gt_span name);

#endif
