#include "ptx/opcodes.h"

#include "base/error.h"
#include "ptx/token.h"

#define ROW(name, operands, effect, scope, flags) {#name, operands, effect, scope, flags},
#define WORD(name) #name,

static const gt_opcode opcodes[] = {GT_OPCODES(ROW)};
static const char *const modifiers[] = {GT_MODIFIERS(WORD)};

static bool is_word(gt_span word, const char *name)
{
    return word.size && word.data[0] == name[0] && gt_span_is(word, name);
}

gt_type gt_type_of(gt_span word)
{
    if (is_word(word, "pred"))
        return (gt_type){'p', 1, 1};
    word = gt_span_after(word, gt_span_starts(word, "bf"));
    bool is_pair = word.size > 2 && gt_span_is(gt_span_after(word, word.size - 2), "x2");
    unsigned bits = gt_type_bits((gt_span){word.data, word.size - (is_pair ? 2 : 0)});
    return bits ? (gt_type){word.data[0], 1 + is_pair, (uint16_t)(bits << is_pair)} : (gt_type){0};
}

/* ".shared::cta" counts as ".shared", and ".shared::cluster" as ".cluster" too. */
static void read_modifier(gt_operation *operation, gt_span word)
{
    gt_type type = gt_type_of(word);
    if (type.kind) {
        operation->type = type;
        operation->first_type = operation->first_type.kind ? operation->first_type : type;
        return;
    }
    size_t found = GT_COUNT(modifiers) - 1;
    while (found > GT_MODIFIER_other && !is_word(word, modifiers[found]))
        found--;
    operation->modifiers |= UINT64_C(1) << found;
}

static void apply_modifiers(gt_operation *operation)
{
    const uint64_t of_one_block = GT_MOD(cluster) | GT_MOD(async) | GT_MOD(bulk);
    uint64_t has = operation->modifiers;
    if (operation->op == GT_OP_bar && has & GT_MOD(warp))
        operation->scope = GT_WARP_WIDE;
    if (operation->effect == GT_BARRIER && has & GT_MOD(red))
        operation->flags &= ~(unsigned)GT_NO_RESULT;
    if (operation->scope < GT_BLOCK_WIDE && has & (GT_MOD(shared) | GT_MOD(cta) | of_one_block))
        operation->scope = GT_BLOCK_WIDE;
    /* There is one carry flag. */
    if (has & (of_one_block | GT_MOD(arrive) | GT_MOD(cc)))
        operation->flags |= GT_ONE_BLOCK;
    if (operation->op == GT_OP_isspacep)
        operation->scope = GT_THREAD;
}

static gt_span take_word(gt_span *rest)
{
    size_t start = 0;
    while (start < rest->size && (rest->data[start] == '.' || rest->data[start] == ':'))
        start++;
    size_t end = start;
    while (end < rest->size && rest->data[end] != '.' && rest->data[end] != ':')
        end++;
    gt_span word = {rest->data + start, end - start};
    *rest = gt_span_after(*rest, end);
    return word;
}

gt_operation gt_operation_of(gt_span text)
{
    gt_span rest = text, name = take_word(&rest);
    size_t op = 1;
    while (op < GT_COUNT(opcodes) && !is_word(name, opcodes[op].name))
        op++;
    if (op == GT_COUNT(opcodes) || (opcodes[op].effect == GT_DIRECTIVE) != (text.data[0] == '.'))
        op = GT_OP_unknown;
    const gt_opcode *row = &opcodes[op];
    gt_operation operation = {.text = text,
                              .op = (gt_op)op,
                              .effect = row->effect,
                              .scope = row->scope,
                              .operands = row->operands,
                              .flags = row->flags};
    while (rest.size)
        read_modifier(&operation, take_word(&rest));
    apply_modifiers(&operation);
    return operation;
}

gt_scope gt_special_register_scope(gt_span name)
{
    static const struct {
        const char *start;
        gt_scope scope;
    } registers[] = {{"_", GT_THREAD},
                     {"WARP_SZ", GT_THREAD},
                     {"%laneid", GT_WARP_WIDE},
                     {"%lanemask_", GT_WARP_WIDE},
                     {"%dynamic_smem_size", GT_BLOCK_WIDE},
                     {"%total_smem_size", GT_BLOCK_WIDE},
                     {"%reserved_smem_offset_", GT_BLOCK_WIDE},
                     {"%cluster", GT_BLOCK_WIDE},
                     {"%nclusterid", GT_BLOCK_WIDE},
                     {"%is_explicit_cluster", GT_BLOCK_WIDE},
                     {"%clock", GT_LAUNCH_WIDE},
                     {"%globaltimer", GT_LAUNCH_WIDE},
                     {"%smid", GT_LAUNCH_WIDE},
                     {"%nsmid", GT_LAUNCH_WIDE},
                     {"%warpid", GT_LAUNCH_WIDE},
                     {"%nwarpid", GT_LAUNCH_WIDE},
                     {"%envreg", GT_LAUNCH_WIDE}};
    for (size_t i = 0; i < GT_COUNT(registers); i++)
        if (gt_span_starts(name, registers[i].start))
            return registers[i].scope;
    return GT_UNKNOWN_SCOPE;
}
