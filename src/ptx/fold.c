/* What is known about a register is kept only if one statement writes it, so that it holds wherever
 * the register is read. */
#include "ptx/fold.h"

#include "ptx/token.h"

typedef enum value_kind {
    UNKNOWN,
    NUMBER,      /* from 0 to INT32_MAX, so that it is the same in every integer type */
    THREAD,      /* threadIdx */
    BLOCK,       /* blockIdx */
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
    value *values; /* by name */
} folder;

static const value unknown = {UNKNOWN, 0, 0};

static value number(uint64_t n)
{
    return n <= INT32_MAX ? (value){NUMBER, 0, n} : unknown;
}

static value value_of(const folder *state, const gt_ptx_token *token)
{
    const gt_derive_request *request = state->request;
    int index = gt_index_register(token), kind = index / 3, d = index % 3;
    uint64_t literal;
    if (index >= 0 && kind == GT_NTID)
        return number(request->block[d]);
    if (index >= 0 && kind == GT_NCTAID)
        return request->grid[d] ? number(request->grid[d]) : unknown;
    if (index >= 0)
        return request->reshape ? (value){kind == GT_TID ? THREAD : BLOCK, d, 0} : unknown;
    if (token->name && token->name->text.size == token->text.size)
        return state->values[token->name - state->body->names];
    return gt_token_number(token->text, &literal) ? number(literal) : unknown;
}

static value product(const folder *state, value a, value b)
{
    if (a.kind == NUMBER && b.kind == NUMBER)
        return number(a.number * b.number);
    value block = a.kind == BLOCK ? a : b, size = a.kind == BLOCK ? b : a;
    bool starts = block.kind == BLOCK && size.kind == NUMBER &&
                  size.number == state->request->block[block.dimension];
    return starts ? (value){BLOCK_START, block.dimension, 0} : unknown;
}

static value position(value a, value b)
{
    bool adds =
        (a.kind == BLOCK_START && b.kind == THREAD) || (a.kind == THREAD && b.kind == BLOCK_START);
    return adds && a.dimension == b.dimension ? (value){POSITION, a.dimension, 0} : unknown;
}

static value sum(value a, value b)
{
    return a.kind == NUMBER && b.kind == NUMBER ? number(a.number + b.number) : position(a, b);
}

static value evaluate(const folder *state, gt_span operation, const value in[3])
{
    if (gt_span_is(operation, "mov"))
        return in[0];
    /* In a wide variant the start of a block may not survive a change of width. */
    if (gt_span_is(operation, "cvt.u32") || gt_span_is(operation, "cvt.u64") ||
        gt_span_is(operation, "cvt.s64"))
        return in[0].kind == BLOCK_START && state->request->wide ? unknown : in[0];
    if (gt_span_is(operation, "mul.lo") || gt_span_is(operation, "mul.wide"))
        return product(state, in[0], in[1]);
    if (gt_span_is(operation, "shl") && in[1].kind == NUMBER && in[1].number < 32)
        return product(state, in[0], number(UINT64_C(1) << in[1].number));
    if (gt_span_is(operation, "mad.lo") || gt_span_is(operation, "mad.wide"))
        return sum(product(state, in[0], in[1]), in[2]);
    if (gt_span_is(operation, "add"))
        return sum(in[0], in[1]);
    if (gt_span_is(operation, "sub") && in[0].kind == NUMBER && in[1].kind == NUMBER)
        return number(in[0].number - in[1].number);
    uint32_t side = state->request->block[in[0].dimension];
    return gt_span_is(operation, "or") && !(side & (side - 1)) ? position(in[0], in[1]) : unknown;
}

/* Only for integer instructions of 32 or 64 bits whose operands are one token each. */
static bool read_inputs(const folder *state, const gt_ptx_statement *statement, value in[3])
{
    gt_span type = gt_ptx_type(statement);
    unsigned bits = gt_type_bits(type);
    size_t count = statement->operand_count;
    if ((bits != 32 && bits != 64) || type.data[0] == 'f' || count % 2 == 0 || count > 7)
        return false;
    for (size_t i = 2; i < count; i += 2) {
        if (!gt_token_is(statement->operands[i - 1].text, ','))
            return false;
        in[i / 2 - 1] = value_of(state, &statement->operands[i]);
    }
    return true;
}

static bool is_wide_register(const gt_ptx_token *token)
{
    return token->name && token->name->kind == GT_NAME_REGISTER && token->name->bits >= 32 &&
           token->name->text.size == token->text.size;
}

static void remember(folder *state, const gt_ptx_token *target, value result)
{
    if (is_wide_register(target) && target->name->writes == 1)
        state->values[target->name - state->body->names] = result;
}

static gt_fold fold_statement(folder *state, const gt_ptx_statement *statement)
{
    value in[3] = {unknown, unknown, unknown};
    if (statement->result_count != 1 || !is_wide_register(statement->operands) ||
        !read_inputs(state, statement, in))
        return (gt_fold){0};
    gt_span type = gt_ptx_type(statement);
    gt_span operation = {statement->head->text.data, statement->head->text.size - type.size - 1};
    bool remainder = gt_span_is(operation, "rem");
    if ((remainder || gt_span_is(operation, "div")) && in[1].kind == NUMBER && in[1].number &&
        is_wide_register(&statement->operands[2]))
        return (gt_fold){
            .kind = GT_FOLD_DIVISION,
            .division = {gt_type_bits(type), (uint32_t)in[1].number,
                         type.data[0] == 's' ? GT_DIVIDEND_SIGNED : GT_DIVIDEND_UNSIGNED,
                         remainder}};
    value result = evaluate(state, operation, in);
    if (result.kind == POSITION)
        return (gt_fold){.kind = GT_FOLD_POSITION, .dimension = result.dimension};
    remember(state, statement->operands, result);
    return (gt_fold){0};
}

bool gt_loads_constant(const gt_derive_request *request, const gt_parameter_load *load,
                       size_t index, uint64_t *bits)
{
    const gt_ptx_name *target = load->results[2 * index].name;
    unsigned loaded = (unsigned)load->size * 8, width = target ? target->bits : 0;
    if (width < 16 || width < loaded || width > 64)
        return false;
    for (size_t i = 0; i < request->constant_count; i++) {
        const gt_scalar *scalar = &request->constants[i];
        if (scalar->parameter != load->parameter || scalar->size != load->size ||
            scalar->offset != load->offset + index * load->size)
            continue;
        *bits = scalar->value & UINT64_MAX >> (64 - loaded);
        if (load->type == 's' && *bits >> (loaded - 1))
            *bits |= UINT64_MAX << (loaded - 1);
        *bits &= UINT64_MAX >> (64 - width);
        return true;
    }
    return false;
}

const gt_fold *gt_find_folds(gt_heap *heap, const gt_ptx_body *body,
                             const gt_derive_request *request)
{
    folder state = {body, request, gt_heap_array(heap, body->name_count, sizeof(value))};
    gt_fold *folds = gt_heap_array(heap, body->statement_count, sizeof *folds);
    if (!state.values || !folds)
        return NULL;
    for (size_t s = 0; s < body->statement_count; s++) {
        const gt_ptx_statement *statement = &body->statements[s];
        gt_parameter_load load;
        uint64_t bits;
        if (statement->guard)
            continue;
        if (!gt_loads_parameter(body->function, statement, &load)) {
            folds[s] = fold_statement(&state, statement);
            continue;
        }
        for (size_t i = 0; i < load.count; i++) {
            if (gt_loads_constant(request, &load, i, &bits))
                remember(&state, &load.results[2 * i], number(bits));
        }
    }
    return folds;
}
