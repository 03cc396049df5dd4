/* Whatever these lists lack is left alone. A word belongs in one only if its effect cannot depend
 * on where, or beside which other threads, a thread runs beyond that list's scope. */
#include "ptx/instructions.h"

#include "ptx/token.h"

static const char thread_operations[] =
    " mov ld st add mul mad fma setp bra cvt cvta shl shr and or xor not selp sub ret exit call brx"
    " abs addc atom bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy div dp2a dp4a ex2"
    " fence fns lg2 lop3 mad24 madc max membar min mul24 neg popc prefetch prmt rcp red rem rsqrt"
    " griddepcontrol sad set shf sin slct sqrt subc szext tanh testp trap"
    " vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2"
    " vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4 ";
static const char texture_operations[] = " tex tld4 txq suld sust sured suq ";
static const char warp_operations[] = " shfl vote match redux activemask elect mma wmma movmatrix ";
static const char block_operations[] =
    " bar barrier cp mbarrier ldmatrix stmatrix mapa getctarank ";

static const char thread_registers[] = " _ WARP_SZ ";
static const char warp_registers[] =
    " %laneid %lanemask_eq %lanemask_le %lanemask_lt %lanemask_ge %lanemask_gt ";
static const char block_registers[] =
    " %dynamic_smem_size %total_smem_size %clusterid %nclusterid %cluster_ctaid %cluster_nctaid"
    " %cluster_ctarank %cluster_nctarank %is_explicit_cluster %reserved_smem_offset_0"
    " %reserved_smem_offset_1 %reserved_smem_offset_begin %reserved_smem_offset_end"
    " %reserved_smem_offset_cap ";

const char *const gt_index_names[GT_INDEX_KINDS] = {"tid", "ctaid", "ntid", "nctaid"};

static bool is_listed(const char *list, gt_span word)
{
    for (const char *at = list + 1; *at;) {
        const char *end = strchr(at, ' ');
        if (gt_span_equal(word, (gt_span){at, (size_t)(end - at)}))
            return true;
        at = end + 1;
    }
    return false;
}

bool gt_is_ordered_load(const gt_ptx_statement *statement)
{
    return gt_ptx_does(statement, "ld") &&
           (gt_ptx_modifier(statement, ".volatile") || gt_ptx_modifier(statement, ".relaxed") ||
            gt_ptx_modifier(statement, ".acquire"));
}

bool gt_uses_texture(const gt_ptx_statement *instruction)
{
    return is_listed(texture_operations, gt_ptx_operation(instruction));
}

static gt_scope operation_scope(const gt_ptx_statement *instruction)
{
    gt_span operation = gt_ptx_operation(instruction);
    if (is_listed(thread_operations, operation) || gt_uses_texture(instruction))
        return GT_SCOPE_THREAD;
    if (is_listed(warp_operations, operation) ||
        gt_span_is(instruction->head->text, "bar.warp.sync"))
        return GT_SCOPE_WARP;
    if (is_listed(block_operations, operation))
        return GT_SCOPE_BLOCK;
    /* A variant reads constants as global memory, so it must not ask about those two spaces. */
    if (gt_span_is(operation, "isspacep") &&
        (gt_ptx_modifier(instruction, ".local") || gt_ptx_modifier(instruction, ".shared")))
        return GT_SCOPE_THREAD;
    return GT_SCOPE_UNKNOWN;
}

gt_scope gt_instruction_scope(const gt_ptx_statement *instruction)
{
    static const char *const block_modifiers[] = {".shared", ".cluster", ".async", ".bulk"};
    gt_scope scope = operation_scope(instruction);
    for (size_t i = 0; scope < GT_SCOPE_BLOCK && i < GT_COUNT(block_modifiers); i++) {
        if (gt_ptx_modifier(instruction, block_modifiers[i]))
            return GT_SCOPE_BLOCK;
    }
    return scope;
}

gt_scope gt_special_register_scope(gt_span name)
{
    if (is_listed(thread_registers, name))
        return GT_SCOPE_THREAD;
    if (is_listed(warp_registers, name))
        return GT_SCOPE_WARP;
    return is_listed(block_registers, name) ? GT_SCOPE_BLOCK : GT_SCOPE_UNKNOWN;
}

bool gt_can_interleave(const gt_ptx_statement *instruction)
{
    static const char *const modifiers[] = {".cc", ".cluster", ".async", ".bulk", ".arrive"};
    for (size_t i = 0; i < GT_COUNT(modifiers); i++)
        if (gt_ptx_modifier(instruction, modifiers[i]))
            return false;
    for (const gt_ptx_token *token = gt_ptx_first_token(instruction);
         token < gt_ptx_operands_end(instruction); token++)
        if (token->name && gt_special_register_scope(token->name->text) == GT_SCOPE_BLOCK)
            return false;
    return !is_listed(" mbarrier mapa getctarank ", gt_ptx_operation(instruction));
}

int gt_index_register(const gt_ptx_token *token)
{
    const gt_ptx_name *name = token->name;
    if (!name || name->kind != GT_NAME_UNKNOWN || name->text.data[0] != '%' ||
        token->text.size != name->text.size + 2)
        return -1;
    int dimension = token->text.data[token->text.size - 1] - 'x';
    for (int kind = 0; kind < GT_INDEX_KINDS && dimension >= 0 && dimension < 3; kind++) {
        if (gt_span_is(gt_span_after(name->text, 1), gt_index_names[kind]))
            return 3 * kind + dimension;
    }
    return -1;
}

const gt_ptx_token *gt_call_target(const gt_ptx_statement *call)
{
    bool returns = gt_token_is(call->operands->text, '(');
    return returns ? &call->operands[call->result_count + 1] : call->operands;
}

bool gt_loads_parameter(const gt_ptx_function *function, const gt_ptx_statement *statement,
                        gt_parameter_load *load)
{
    if (!gt_ptx_does(statement, "ld") || !gt_ptx_modifier(statement, ".param"))
        return false;
    const gt_ptx_token *address = &statement->operands[statement->result_count + 1];
    const gt_ptx_name *name = address[1].name;
    bool displaced = gt_token_is(address[2].text, '+');
    uint64_t offset = 0;
    if (!gt_token_is(address->text, '[') || !name || name->kind != GT_NAME_PARAMETER ||
        (displaced && !gt_token_number(address[3].text, &offset)) ||
        !gt_token_is(address[displaced ? 4 : 2].text, ']'))
        return false;

    gt_span type = gt_ptx_type(statement);
    bool vector = gt_token_is(statement->operands->text, '{');
    *load = (gt_parameter_load){.parameter = name->index,
                                .offset = offset,
                                .size = gt_type_bits(type) / 8,
                                .count = vector ? statement->result_count / 2 : 1,
                                .results = statement->operands + vector};
    if (!load->size || load->size > sizeof(uint64_t))
        return false;
    load->type = type.data[0];
    return offset + load->size * load->count <= function->parameters[name->index].size;
}
