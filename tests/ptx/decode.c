/* Turns PTX text into the interpreter's instructions. */
#include "ptx/program.h"

#include "ptx/token.h"
#include "support/testing.h"
#include "support/variants.h"

#include <stdlib.h>

/* Unlike ck_assert, this costs nothing when it holds. */
#define require(condition, token)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("the interpreter cannot read the PTX at: %.200s", (token).data);          \
    } while (0)

enum { MAX_OPERANDS = 64, MAX_DEPTH = 16, SHARED_GAP = 256 };

typedef struct name {
    gt_span text;
    uint64_t range; /* 6 for "%r<6>" */
    ptx_operand operand;
} name;

/* A label or a branch, in the scope that was opened at `scopes[depth]`. */
typedef struct place {
    gt_span label;
    size_t instruction, depth;
    const char *scopes[MAX_DEPTH];
} place;

typedef struct decoder {
    ptx_program *program;
    ptx_function *function;
    gt_lexer lexer;
    name *names;
    place *labels, *branches, here;
    size_t name_count, label_count, branch_count, names_before[MAX_DEPTH];
} decoder;

static void *allocate(ptx_program *program, size_t count, size_t size)
{
    void *memory = gt_heap_array(&program->heap, count, size);
    if (!memory)
        abort();
    return memory;
}

uint64_t ptx_number(gt_span token)
{
    bool is_float = token.size > 2 && token.data[0] == '0' && strchr("fFdD", token.data[1]);
    return is_float ? strtoull(token.data + 2, NULL, 16) : strtoull(token.data, NULL, 0);
}

static uint64_t place_shared(ptx_program *program, uint64_t size)
{
    const ptx_range *last = &program->shared[program->shared_count - 1];
    uint64_t start = (last->start + last->size) / SHARED_GAP * SHARED_GAP + 2 * SHARED_GAP;
    if (program->shared_count == MAX_SHARED_VARIABLES || start + size > DYNAMIC_SHARED)
        ck_abort_msg("the kernel has too much shared memory");
    program->shared[program->shared_count++] = (ptx_range){start, size};
    return start;
}

static ptx_operand declare(decoder *in, gt_span text, gt_ptx_space space, size_t size, size_t range)
{
    ptx_function *function = in->function;
    ptx_operand operand = {.size = (uint32_t)size};
    if (space == GT_PTX_REG) {
        operand = (ptx_operand){.base = REGISTER, .index = (uint32_t)function->registers};
        function->registers += range ? range : 1;
    } else if (space == GT_PTX_SHARED) {
        operand.number = place_shared(in->program, size);
    } else {
        operand.base = FRAME;
        operand.number = function->frame_bytes;
        function->frame_bytes += (size + 15) / 16 * 16;
    }
    in->names[in->name_count++] = (name){text, range, operand};
    return operand;
}

static uint64_t enclosed_number(gt_lexer *lexer)
{
    uint64_t number = ptx_number(gt_lexer_take(lexer));
    gt_lexer_take(lexer);
    return number;
}

static void read_declaration(decoder *in, gt_ptx_space space)
{
    gt_lexer *lexer = &in->lexer;
    size_t element = 0;
    while (gt_span_starts(lexer->token, ".")) {
        gt_span word = gt_lexer_take(lexer);
        element += gt_type_bits(gt_span_after(word, 1)) / 8;
        require(!gt_span_starts(word, ".v") && element <= 8, word);
        if (gt_span_is(word, ".align"))
            gt_lexer_take(lexer);
    }
    do {
        gt_span text = gt_lexer_take(lexer);
        size_t size = element, range = gt_lexer_accept(lexer, "<") ? enclosed_number(lexer) : 0;
        while (gt_lexer_accept(lexer, "["))
            size *= enclosed_number(lexer);
        declare(in, text, space, size, range);
    } while (gt_lexer_accept(lexer, ","));
    require(gt_lexer_accept(lexer, ";"), lexer->token);
}

static bool find_declared(const decoder *in, gt_span text, ptx_operand *operand)
{
    gt_span stem = text;
    while (stem.data[stem.size - 1] >= '0' && stem.data[stem.size - 1] <= '9')
        stem.size--;
    uint64_t number = stem.size < text.size ? strtoull(text.data + stem.size, NULL, 10) : SIZE_MAX;
    for (const name *at = in->names + in->name_count; at-- > in->names;) {
        if (at->range ? number < at->range && gt_span_equal(at->text, stem)
                      : gt_span_equal(at->text, text)) {
            *operand = at->operand;
            operand->index += at->range ? (uint32_t)number : 0;
            return true;
        }
    }
    return false;
}

static ptx_operand resolve(decoder *in, gt_span text)
{
    static const char *const specials[SPECIAL_REGISTERS] = {"%tid.x",      "%tid.y",
                                                            "%tid.z",      "%ctaid.x",
                                                            "%ctaid.y",    "%ctaid.z",
                                                            "%ntid.x",     "%ntid.y",
                                                            "%ntid.z",     "%nctaid.x",
                                                            "%nctaid.y",   "%nctaid.z",
                                                            "%laneid",     "%dynamic_smem_size",
                                                            "%globaltimer"};
    const gt_ptx_module *module = &in->program->module;
    ptx_operand operand;
    if (!gt_token_is_name(text))
        return (ptx_operand){.number = ptx_number(text)};
    if (find_declared(in, text, &operand))
        return operand;
    for (uint32_t i = 0; i < SPECIAL_REGISTERS; i++)
        if (gt_span_is(text, specials[i]))
            return (ptx_operand){.base = SPECIAL, .index = i};
    if (gt_span_is(text, "WARP_SZ"))
        return (ptx_operand){.number = 32};
    if (gt_span_is(text, "_"))
        return (ptx_operand){.base = REGISTER, .index = (uint32_t)in->function->registers++};
    const gt_ptx_variable *variable = gt_ptx_variable_named(module, text);
    require(variable, text);
    return (ptx_operand){.number = in->program->addresses[variable - module->variables]};
}

static ptx_operand read_operand(decoder *in)
{
    gt_lexer *lexer = &in->lexer;
    bool negated = gt_lexer_accept(lexer, "!"), minus = gt_lexer_accept(lexer, "-");
    ptx_operand operand = resolve(in, gt_lexer_take(lexer));
    require(!minus || operand.base == NO_BASE, lexer->token);
    operand.negated = negated;
    operand.number = minus ? -operand.number : operand.number;
    if (gt_lexer_accept(lexer, "+")) {
        minus = gt_lexer_accept(lexer, "-");
        uint64_t offset = ptx_number(gt_lexer_take(lexer));
        operand.number += minus ? -offset : offset;
    }
    return operand;
}

static void read_name(ptx_instruction *instruction)
{
#define PTX_WORD(word) #word,
    static const char *const operations[] = {PTX_OPERATIONS(PTX_WORD)};
    static const char *const modifiers[] = {PTX_MODIFIERS(PTX_WORD)};
    bool is_float = false;
    for (gt_span rest = instruction->name; rest.size;) {
        gt_span word = {rest.data, strcspn(rest.data, ".:; \t\n")};
        instruction->name_hash = ptx_hash(instruction->name_hash, word.size);
        for (size_t i = 0; i < word.size; i++)
            instruction->name_hash = ptx_hash(instruction->name_hash, (uint64_t)word.data[i]);
        for (size_t i = 0; rest.data == instruction->name.data && i < GT_COUNT(operations); i++)
            instruction->operation = gt_span_is(word, operations[i]) ? i : instruction->operation;
        for (size_t i = 0; rest.data != instruction->name.data && i < GT_COUNT(modifiers); i++)
            instruction->modifiers |= (uint64_t)gt_span_is(word, modifiers[i]) << i;
        bool is_bfloat = gt_span_starts(word, "bf16");
        unsigned bits = gt_span_is(word, "pred") ? 1 : gt_type_bits(gt_span_after(word, is_bfloat));
        if (bits) {
            instruction->type = (ptx_type){word.data[is_bfloat], bits};
            if (!instruction->first_type.bits)
                instruction->first_type = instruction->type;
            is_float |= instruction->type.kind == 'f';
        }
        rest = gt_span_after(rest, word.size + 1);
    }
    bool computes = instruction->operation > OP_mov && instruction->operation < OP_selp;
    if (computes && (is_float || HAS(instruction, sat)))
        instruction->operation = OP_hashed;
}

static void read_operands(decoder *in, ptx_instruction *instruction)
{
    gt_lexer *lexer = &in->lexer;
    const gt_ptx_module *module = &in->program->module;
    ptx_operand all[MAX_OPERANDS];
    unsigned char position = 0;
    for (int depth = 0; !gt_lexer_accept(lexer, ";");) {
        gt_span token = lexer->token;
        require(token.size && instruction->count < MAX_OPERANDS, instruction->name);
        const gt_ptx_function *callee =
            instruction->operation == OP_call ? gt_ptx_function_named(module, token) : NULL;
        if (callee) {
            instruction->target = (size_t)(callee - module->functions);
            instruction->callee_at = instruction->count;
        } else if (instruction->operation == OP_bra) {
            in->branches[in->branch_count] = in->here;
            in->branches[in->branch_count++].label = token;
        } else if (strchr("{[(}]),|", *token.data)) {
            depth += !!strchr("{[(", *token.data) - !!strchr("}])", *token.data);
            position += *token.data == ',' && !depth;
        } else {
            all[instruction->count] = read_operand(in);
            all[instruction->count++].position = position;
            instruction->first_count += position == 0;
            continue;
        }
        gt_lexer_take(lexer);
    }
    instruction->operands = allocate(in->program, instruction->count, sizeof *all);
    memcpy(instruction->operands, all, instruction->count * sizeof *all);
}

static void read_instruction(decoder *in, gt_span first)
{
    ptx_instruction *instruction = &in->function->code[in->function->length++];
    instruction->is_guarded = gt_token_is(first, '@');
    if (instruction->is_guarded)
        instruction->guard = read_operand(in);
    instruction->name = instruction->is_guarded ? gt_lexer_take(&in->lexer) : first;
    read_name(instruction);
    read_operands(in, instruction);
    in->here.instruction++;
}

static void read_statement(decoder *in)
{
    gt_lexer *lexer = &in->lexer;
    if (gt_span_is(lexer->token, ".loc")) {
        gt_lexer_skip_line(lexer);
        return;
    }
    gt_span first = gt_lexer_take(lexer);
    if (gt_token_is(first, '{')) {
        require(++in->here.depth < MAX_DEPTH, first);
        in->here.scopes[in->here.depth] = first.data;
        in->names_before[in->here.depth] = in->name_count;
    } else if (gt_token_is(first, '}')) {
        in->name_count = in->names_before[in->here.depth--];
    } else if (gt_lexer_accept(lexer, ":")) {
        in->labels[in->label_count] = in->here;
        in->labels[in->label_count++].label = first;
    } else if (gt_ptx_space_of(first)) {
        read_declaration(in, gt_ptx_space_of(first));
    } else if (gt_span_is(first, ".pragma")) {
        gt_lexer_take(lexer);
    } else if (!gt_token_is(first, ';')) {
        require(gt_token_is(first, '@') || gt_token_is_name(first), first);
        read_instruction(in, first);
    }
}

static void link_branch(decoder *in, const place *branch)
{
    const place *found = NULL;
    for (const place *label = in->labels; label < in->labels + in->label_count; label++) {
        if (!gt_span_equal(label->label, branch->label) || label->depth > branch->depth ||
            label->scopes[label->depth] != branch->scopes[label->depth])
            continue;
        require(!found || found->depth != label->depth, label->label);
        found = !found || label->depth > found->depth ? label : found;
    }
    require(found, branch->label);
    in->function->code[branch->instruction].target = found->instruction;
}

static ptx_operand *declare_all(decoder *in, const gt_ptx_variable *variables, size_t count)
{
    ptx_operand *operands = allocate(in->program, count, sizeof *operands);
    for (size_t i = 0; i < count; i++)
        operands[i] = declare(in, variables[i].name, variables[i].space, variables[i].size, 0);
    return operands;
}

static size_t count_of(gt_span text, const char *characters)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += strchr(characters, text.data[i]) != NULL;
    return count;
}

static void decode(ptx_program *program, ptx_function *function)
{
    const gt_ptx_function *declared = function->declared;
    size_t statements = count_of(declared->body, ";:") + 1;
    size_t names = count_of(declared->body, ";,") + declared->parameter_count + MAX_OPERANDS;
    decoder in = {.program = program,
                  .function = function,
                  .lexer = gt_lexer_of(declared->body),
                  .names = malloc(names * sizeof(name)),
                  .labels = malloc(statements * sizeof(place)),
                  .branches = malloc(statements * sizeof(place))};
    function->code = allocate(program, statements, sizeof *function->code);
    function->results = declare_all(&in, declared->results, declared->result_count);
    function->parameters = declare_all(&in, declared->parameters, declared->parameter_count);
    while (in.lexer.token.size)
        read_statement(&in);
    function->code[function->length++] =
        (ptx_instruction){.name = gt_span_of("ret"), .operation = OP_ret};
    for (size_t i = 0; i < in.branch_count; i++)
        link_branch(&in, &in.branches[i]);
    free(in.names);
    free(in.labels);
    free(in.branches);
}

ptx_program *ptx_load(const char *text)
{
    static uint64_t next_address = UINT64_C(3) << 40;
    ptx_program *program = calloc(1, sizeof *program);
    gt_ptx_module *module = &program->module;
    assert_ok(
        gt_ptx_read(&program->heap, gt_span_of(gt_heap_string(&program->heap, text)), module));
    program->shared_count = 1; /* an empty one, so that no variable lies at 0 */
    program->addresses = allocate(program, module->variable_count, sizeof *program->addresses);
    for (size_t i = 0; i < module->variable_count; i++) {
        const gt_ptx_variable *variable = &module->variables[i];
        program->addresses[i] = variable->space != GT_PTX_SHARED ? next_address += 1 << 20
                                : variable->external             ? DYNAMIC_SHARED
                                                     : place_shared(program, variable->size);
    }
    program->functions = allocate(program, module->function_count, sizeof *program->functions);
    for (size_t i = 0; i < module->function_count; i++) {
        program->functions[i].declared = &module->functions[i];
        /* These use what the interpreter does not know, and are never run. */
        if (module->functions[i].body.data && !is_never_launched(module->functions[i].name.data))
            decode(program, &program->functions[i]);
    }
    return program;
}

void ptx_unload(ptx_program *program)
{
    gt_heap_free(&program->heap);
    free(program);
}

uint64_t ptx_address_of(const ptx_program *program, const char *variable)
{
    const gt_ptx_variable *found = gt_ptx_variable_named(&program->module, gt_span_of(variable));
    require(found, gt_span_of(variable));
    return program->addresses[found - program->module.variables];
}
