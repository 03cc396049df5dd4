/* The body of one PTX function, as statements whose names are resolved. */
#ifndef GT_PTX_BODY_H
#define GT_PTX_BODY_H

#include "ptx/module.h"

typedef enum gt_name_kind {
    GT_NAME_UNKNOWN, /* nothing declares it: a special register, for instance */
    GT_NAME_REGISTER,
    GT_NAME_LABEL,
    GT_NAME_LOCAL, /* any other thing that the body declares, and the function's result */
    GT_NAME_PARAMETER,
    GT_NAME_VARIABLE, /* of the module */
    GT_NAME_FUNCTION
} gt_name_kind;

/* Scopes are not told apart: all that is spelled alike in a function is one name. */
typedef struct gt_ptx_name {
    gt_span text;
    gt_name_kind kind;
    bool ambiguous;   /* it is declared as things of different kinds */
    bool passed;      /* it is one of the function's parameters or results */
    size_t index;     /* of a parameter, variable or function, or of a label's first statement */
    size_t first_use; /* a token's index */
    unsigned bits;    /* of a register; 0 for a predicate or vector, or if declarations differ */
    unsigned writes;  /* how many statements may write it */
    uint64_t range;   /* 6 for the %r of "%r<6>" */
} gt_ptx_name;

typedef struct gt_ptx_token {
    gt_span text;
    gt_ptx_name *name; /* or NULL. "%tid.x" has the name "%tid" */
} gt_ptx_token;

typedef enum gt_statement_kind {
    GT_STATEMENT_BRACE,
    GT_STATEMENT_LABEL,
    GT_STATEMENT_DIRECTIVE,
    GT_STATEMENT_INSTRUCTION
} gt_statement_kind;

/* In "@!%p1 add.s32 %r1, %r2, 4;" the guard is %p1 and the head is add.s32. `operands` are the five
 * tokens between the head and the semicolon, and the first one is a result. */
typedef struct gt_ptx_statement {
    gt_statement_kind kind;
    gt_span text;
    const gt_ptx_token *guard, *head, *operands;
    size_t operand_count, result_count;
} gt_ptx_statement;

/* So many empty tokens follow the last one. */
enum { GT_PTX_LOOKAHEAD = 8 };

typedef struct gt_ptx_body {
    const gt_ptx_function *function;
    gt_ptx_token *tokens; /* without line information */
    gt_ptx_statement *statements;
    gt_ptx_name *names;
    size_t token_count, statement_count, name_count;
} gt_ptx_body;

gridtune_status gt_ptx_read_body(gt_heap *heap, const gt_ptx_module *module,
                                 const gt_ptx_function *function, gt_ptx_body *body);

/* The guard, or else the first operand. From here to the operands' end lie all of its names. */
static inline const gt_ptx_token *gt_ptx_first_token(const gt_ptx_statement *statement)
{
    return statement->guard ? statement->guard : statement->operands;
}

static inline const gt_ptx_token *gt_ptx_operands_end(const gt_ptx_statement *statement)
{
    return statement->operands + statement->operand_count;
}

/* The first part of an instruction's head: "ld" for "ld.global.f32". */
gt_span gt_ptx_operation(const gt_ptx_statement *statement);
bool gt_ptx_does(const gt_ptx_statement *statement, const char *operation);

/* Where the instruction has a modifier such as ".shared", which ".shared::cta" is too; or NULL. */
const char *gt_ptx_modifier(const gt_ptx_statement *statement, const char *modifier);

/* The last part of the head: "f32". */
gt_span gt_ptx_type(const gt_ptx_statement *statement);

#endif
