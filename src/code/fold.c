#include "code/fold.h"

#include "code/instructions.h"
#include "code/ptx_token.h"

typedef enum value_kind {
    UNKNOWN,
    NUMBER,
    THREAD,      /* threadIdx */
    BLOCK,       /* blockIdx */
    BLOCK_SIZE,  /* blockDim */
    BLOCK_START, /* blockIdx * blockDim */
    POSITION     /* blockIdx * blockDim + threadIdx */
} value_kind;

typedef struct value {
    value_kind kind;
    int dimension;
    uint64_t number;
} value;

typedef struct folder {
    const gt_ptx_body *body;
    const gt_derive_request *request;
    value *values; /* of the registers that are written once, by name */
} folder;

static value value_of(const folder *state, const gt_ptx_token *token)
{
    static const value_kind kinds[GT_INDEX_KINDS] = {
        [GT_TID] = THREAD, [GT_CTAID] = BLOCK, [GT_NTID] = BLOCK_SIZE};
    int index = gt_index_register(token);
    uint64_t number;
    if (index >= 0)
        return (value){kinds[index / 3], index % 3, 0};
    if (token->name && token->name->text.size == token->text.size)
        return state->values[token->name - state->body->names];
    return gt_token_number(token->text, &number) ? (value){NUMBER, 0, number} : (value){0};
}

static value product(const folder *state, value a, value b)
{
    value block = a.kind == BLOCK ? a : b, size = a.kind == BLOCK ? b : a;
    bool starts = block.kind == BLOCK &&
                  ((size.kind == BLOCK_SIZE && size.dimension == block.dimension) ||
                   (size.kind == NUMBER && size.number == state->request->block[block.dimension]));
    return (value){starts ? BLOCK_START : UNKNOWN, block.dimension, 0};
}

static value sum(value a, value b)
{
    bool adds =
        (a.kind == BLOCK_START && b.kind == THREAD) || (a.kind == THREAD && b.kind == BLOCK_START);
    return (value){adds && a.dimension == b.dimension ? POSITION : UNKNOWN, a.dimension, 0};
}

static value evaluate(const folder *state, gt_span operation, const value in[3])
{
    if (gt_span_is(operation, "mov"))
        return in[0];
    if (gt_span_is(operation, "cvt.u32") || gt_span_is(operation, "cvt.u64") ||
        gt_span_is(operation, "cvt.s64")) {
        /* In a wide variant the start of a block may have wrapped. */
        bool small = in[0].kind != NUMBER && (in[0].kind < BLOCK_START || !state->request->wide);
        return small ? in[0] : (value){0};
    }
    if (gt_span_is(operation, "mul.lo") || gt_span_is(operation, "mul.wide"))
        return product(state, in[0], in[1]);
    if (gt_span_is(operation, "shl") && in[1].kind == NUMBER && in[1].number < 32)
        return product(state, in[0], (value){NUMBER, 0, UINT64_C(1) << in[1].number});
    if (gt_span_is(operation, "mad.lo") || gt_span_is(operation, "mad.wide"))
        return sum(product(state, in[0], in[1]), in[2]);
    uint32_t side = state->request->block[in[0].dimension];
    if (gt_span_is(operation, "add") || (gt_span_is(operation, "or") && !(side & (side - 1))))
        return sum(in[0], in[1]);
    return (value){0};
}

/* Only integer instructions of 32 or 64 bits whose operands are one token each. */
static value result_of(const folder *state, const gt_ptx_statement *statement)
{
    value in[3] = {{0}};
    gt_span type = gt_ptx_type(statement), head = statement->head->text;
    unsigned bits = gt_type_bits(type);
    size_t count = statement->operand_count;
    if ((bits != 32 && bits != 64) || type.data[0] == 'f' || count % 2 == 0 || count > 7)
        return in[0];
    for (size_t i = 2; i < count; i += 2) {
        if (!gt_token_is(statement->operands[i - 1].text, ','))
            return (value){0};
        in[i / 2 - 1] = value_of(state, &statement->operands[i]);
    }
    return evaluate(state, (gt_span){head.data, head.size - type.size - 1}, in);
}

const gt_fold *gt_find_folds(gt_heap *heap, const gt_ptx_body *body,
                             const gt_derive_request *request)
{
    folder state = {body, request, gt_heap_array(heap, body->name_count, sizeof(value))};
    gt_fold *folds = gt_heap_array(heap, body->statement_count, sizeof *folds);
    if (!state.values || !folds)
        return NULL;
    for (size_t i = 0; request->reshape && i < body->statement_count; i++) {
        const gt_ptx_statement *statement = &body->statements[i];
        const gt_ptx_name *target = statement->result_count == 1 ? statement->operands->name : NULL;
        if (!target || target->kind != GT_NAME_REGISTER || target->bits < 32 || statement->guard)
            continue;
        value result = result_of(&state, statement);
        if (result.kind == POSITION)
            folds[i] = (gt_fold){(unsigned char)target->bits, (unsigned char)result.dimension};
        else if (target->writes == 1)
            state.values[target - body->names] = result;
    }
    return folds;
}
