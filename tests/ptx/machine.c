/* The interpreter's threads. Each runs until it ends or must wait for others of its block. */
#include "ptx/program.h"

#include "ptx/token.h"
#include "support/testing.h"

#include <stdlib.h>

enum {
    WARP = 32,
    MAX_CALLS = 32,
    MAX_INPUTS = 16,
    MAX_STEPS = 50 * 1000 * 1000,
    NS_FOR_A_STEP = 10000
};

/* Where shared and local memory lie among generic addresses. Global memory has the rest. */
#define SHARED_WINDOW (UINT64_C(0x51) << 40)
#define LOCAL_WINDOW (UINT64_C(0x52) << 40)
#define WINDOW_SIZE (UINT64_C(1) << 32)

typedef struct frame {
    const ptx_function *function;
    const ptx_instruction *next;
    uint64_t *registers;
    size_t start; /* of its part of the thread's local memory */
} frame;

typedef enum thread_state { RUNNING, AT_WARP_OPERATION, AT_BARRIER, ENDED } thread_state;

typedef struct thread {
    thread_state state;
    const ptx_instruction *at;
    frame frames[MAX_CALLS], *top;
    unsigned char *local;
    size_t local_bytes;
    uint64_t specials[SPECIAL_REGISTERS];
    bool carry, has_waited;
    const ptx_instruction *first_uniform, *after_it; /* the first branch that claimed to be so */
} thread;

typedef struct machine {
    const ptx_program *program;
    const ptx_launch *launch;
    ptx_memory *memory;
    unsigned char *shared;
    thread *threads;
    size_t thread_count;
    uint64_t steps;
    unsigned char garbage; /* what has not been written differs from one use to the next */
    ptx_outcome outcome;
} machine;

static void fault(machine *m, const thread *t, const char *what)
{
    if (!m->outcome.fault)
        m->outcome.fault = t && t->at ? format_text("%.*s %s", GT_SPAN(t->at->name), what) : what;
}

static uint64_t value_in(const thread *t, const frame *in, const ptx_operand *operand)
{
    uint64_t base = operand->base == REGISTER  ? in->registers[operand->index]
                    : operand->base == SPECIAL ? t->specials[operand->index]
                    : operand->base == FRAME   ? in->start
                                               : 0;
    return (base + operand->number) ^ operand->negated;
}

static uint64_t value_of(const thread *t, unsigned operand)
{
    return value_in(t, t->top, &t->at->operands[operand]);
}

static void set(thread *t, unsigned operand, uint64_t value)
{
    t->top->registers[t->at->operands[operand].index] = value;
}

/* ---- Memory ---- */

static bool is_shared_mapped(const machine *m, uint64_t address, size_t size)
{
    for (size_t i = 0; i < m->program->shared_count; i++) {
        ptx_range range = m->program->shared[i];
        if (address >= range.start && address + size <= range.start + range.size)
            return true;
    }
    return address >= DYNAMIC_SHARED && address + size <= DYNAMIC_SHARED + m->launch->shared_bytes;
}

static uint64_t window_of(const ptx_instruction *instruction)
{
    if (HAS(instruction, shared))
        return SHARED_WINDOW;
    return HAS(instruction, local) || HAS(instruction, param) ? LOCAL_WINDOW : 0;
}

static bool is_constant(const ptx_program *program, uint64_t address)
{
    for (size_t i = 0; i < program->module.variable_count; i++)
        if (address - program->addresses[i] < program->module.variables[i].size)
            return program->module.variables[i].space == GT_PTX_CONST;
    return false;
}

/* NULL after a fault. */
static unsigned char *locate(machine *m, thread *t, uint64_t address, size_t size)
{
    const ptx_instruction *at = t->at;
    address = window_of(at) ? window_of(at) + (uint32_t)address : address;
    uint64_t offset = address % WINDOW_SIZE, window = address - offset;
    bool is_global = window != SHARED_WINDOW && window != LOCAL_WINDOW;
    if (address % size)
        fault(m, t, "is misaligned");
    else if (HAS(at, const) ? !is_constant(m->program, address) : HAS(at, global) && !is_global)
        fault(m, t, "has an address in another space");
    else if (is_global && m->launch->overlaps && !t->has_waited)
        fault(m, t, "does not wait for the kernel before");
    else if (is_global && window)
        return ptx_memory_access(m->memory, address, size, at->operation != OP_st,
                                 at->operation != OP_ld);
    else if (window == SHARED_WINDOW && is_shared_mapped(m, offset, size))
        return m->shared + offset;
    else if (window == LOCAL_WINDOW && offset + size <= t->local_bytes)
        return t->local + offset;
    fault(m, t, "is out of bounds");
    return NULL;
}

static void access_memory(machine *m, thread *t)
{
    const ptx_instruction *at = t->at;
    bool has_result = at->operation == OP_ld || at->operation == OP_atom;
    unsigned address = has_result ? at->first_count : 0;
    unsigned count = has_result ? at->first_count : at->count - 1;
    size_t size = at->type.bits / 8;
    unsigned char *bytes = locate(m, t, value_of(t, address), size * count);
    for (unsigned i = 0; bytes && i < count; i++, bytes += size) {
        uint64_t old = 0;
        memcpy(&old, bytes, size);
        if (HAS(at, cas) && old == ptx_cut(value_of(t, address + 1), at->type.bits))
            memcpy(bytes, &(uint64_t){value_of(t, address + 2)}, size);
        else if (at->operation != OP_ld && !HAS(at, cas))
            memcpy(bytes, &(uint64_t){ptx_combine(at, old, value_of(t, address + 1 + i))}, size);
        if (has_result)
            set(t, i, ptx_extend(old, at->type));
    }
}

/* ---- Calls ---- */

static void push(machine *m, thread *t, const ptx_function *function)
{
    t->top = t->top ? t->top + 1 : t->frames;
    *t->top = (frame){function, function->code,
                      malloc((function->registers + 1) * sizeof(uint64_t)), t->local_bytes};
    t->local_bytes += function->frame_bytes;
    t->local = realloc(t->local, t->local_bytes + 1);
    m->garbage += 37;
    memset(t->top->registers, m->garbage, function->registers * sizeof(uint64_t));
    memset(t->local + t->top->start, m->garbage, function->frame_bytes);
}

static void pop(thread *t)
{
    free(t->top->registers);
    t->local_bytes = t->top->start;
    t->top = t->top == t->frames ? NULL : t->top - 1;
}

static void pass(thread *t, frame *to, const ptx_operand *target, const frame *from,
                 const ptx_operand *source)
{
    uint64_t value = value_in(t, from, source);
    const void *bytes = source->base == FRAME ? (void *)(t->local + value) : &value;
    void *place = target->base == FRAME ? (void *)(t->local + value_in(t, to, target))
                                        : &to->registers[target->index];
    memcpy(place, bytes, target->base == FRAME ? target->size : sizeof value);
}

/* What it prints is summed up in the outcome, since threads may print in any order. */
static void print(machine *m, thread *t)
{
    uint64_t address, text = 0;
    memcpy(&address, t->local + value_of(t, t->at->callee_at), sizeof address);
    for (unsigned char letter = 1; letter; text = ptx_hash(text, letter))
        ptx_memory_get(m->memory, address++, &letter, 1);
    m->outcome.printed += text;
}

static bool is_in_space(const machine *m, const ptx_instruction *test, uint64_t address)
{
    uint64_t window = address - address % WINDOW_SIZE;
    if (window == SHARED_WINDOW || window == LOCAL_WINDOW)
        return window == window_of(test);
    return is_constant(m->program, address) ? HAS(test, const) : HAS(test, global);
}

static void call(machine *m, thread *t)
{
    const ptx_instruction *at = t->at;
    const ptx_function *callee = &m->program->functions[at->target];
    if (gt_span_is(callee->declared->name, "vprintf")) {
        print(m, t);
        return;
    }
    if (!callee->code || t->top == &t->frames[MAX_CALLS - 1] ||
        at->callee_at != callee->declared->result_count ||
        at->count - at->callee_at != callee->declared->parameter_count) {
        fault(m, t, "cannot be made");
        return;
    }
    push(m, t, callee);
    for (unsigned i = at->callee_at; i < at->count; i++)
        pass(t, t->top, &callee->parameters[i - at->callee_at], t->top - 1, &at->operands[i]);
}

static void end(machine *m, thread *t)
{
    /* Otherwise the kernel after this one could start before the one before it has ended. */
    if (m->launch->overlaps && !t->has_waited)
        fault(m, t, "ends a thread that has not waited for the kernel before");
    while (t->top)
        pop(t);
    t->state = ENDED;
}

static void leave(machine *m, thread *t)
{
    if (t->top == t->frames) {
        end(m, t);
        return;
    }
    frame *caller = t->top - 1;
    const ptx_instruction *made_by = caller->next - 1;
    for (unsigned i = 0; i < made_by->callee_at; i++)
        pass(t, caller, &made_by->operands[i], t->top, &t->top->function->results[i]);
    pop(t);
}

/* ---- One thread ---- */

/* Also joins and splits vectors. */
static void move(thread *t)
{
    const ptx_instruction *at = t->at;
    unsigned results = at->first_count, inputs = at->count - results, bits = at->type.bits;
    uint64_t value = 0;
    for (unsigned i = 0; i < inputs; i++)
        value |= ptx_cut(value_of(t, results + i), bits / inputs) << i * bits / inputs;
    for (unsigned i = 0; i < results; i++)
        set(t, i, ptx_cut(value >> i * bits / results, bits / results));
}

/* An integer may become an index or the length of a loop, so it is small. The math library makes an
 * index of a float's exponent once it has found that large, so every float is near 2^40. */
static uint64_t plausible(const ptx_instruction *instruction, uint64_t value)
{
    ptx_type type = instruction->first_type;
    if (type.kind == 'f' && type.bits == 64)
        return (value & 0x800fffffffffffff) | UINT64_C(1063) << 52;
    if (type.kind == 'f' && type.bits == 32)
        return (value & 0x807fffff) | UINT64_C(167) << 23;
    return ptx_cut(value, type.kind != 'f' && gt_span_starts(instruction->name, "cvt.") ? 8 : 32);
}

static void hash(machine *m, thread *t)
{
    const ptx_instruction *at = t->at;
    uint64_t value = at->name_hash;
    for (unsigned i = at->first_count; i < at->count; i++)
        value = ptx_hash(value, ptx_cut(value_of(t, i), at->type.bits));
    for (unsigned i = 0; i < at->first_count; i++)
        set(t, i, plausible(at, ptx_hash(value, i)));
    m->outcome.is_exact = false;
}

static void compute(machine *m, thread *t)
{
    uint64_t in[MAX_INPUTS] = {0};
    if (t->at->first_count != 1 || t->at->count > MAX_INPUTS)
        fault(m, t, "has operands that the interpreter does not know");
    for (unsigned i = 1; i < t->at->count && i < MAX_INPUTS; i++)
        in[i - 1] = value_of(t, i);
    set(t, 0, ptx_compute(t->at, in, &t->carry));
}

static void execute(machine *m, thread *t)
{
    const ptx_instruction *at = t->at;
    switch (at->operation) {
    case OP_hashed:
        hash(m, t);
        break;
    case OP_mov:
        move(t);
        break;
    case OP_cvta:
        set(t, 0, value_of(t, 1) + (HAS(at, to) ? -window_of(at) : window_of(at)));
        break;
    case OP_ld:
    case OP_st:
    case OP_atom:
    case OP_red:
        access_memory(m, t);
        break;
    case OP_bra:
        t->top->next = t->top->function->code + at->target;
        break;
    case OP_call:
        call(m, t);
        break;
    case OP_ret:
        leave(m, t);
        break;
    case OP_exit:
        end(m, t);
        break;
    case OP_isspacep:
        set(t, 0, is_in_space(m, at, value_of(t, 1)));
        break;
    case OP_trap:
        fault(m, t, "was reached");
        break;
    case OP_bar:
    case OP_barrier:
    case OP_shfl:
    case OP_vote:
        t->state = at->operation < OP_shfl && !HAS(at, warp) ? AT_BARRIER : AT_WARP_OPERATION;
        break;
    case OP_griddepcontrol:
    case OP_membar:
    case OP_fence:
    case OP_prefetch:
        t->has_waited |= HAS(at, wait);
        break;
    default:
        compute(m, t);
    }
}

static void run_thread(machine *m, thread *t)
{
    const char *counted = m->launch->counted;
    while (t->state == RUNNING && !m->outcome.fault) {
        const ptx_instruction *at = t->at = t->top->next++;
        t->specials[TIMER] = m->steps * NS_FOR_A_STEP;
        if (++m->steps > MAX_STEPS)
            fault(m, NULL, "the kernel does not end");
        if (!at->is_guarded || value_in(t, t->top, &at->guard) & 1) {
            m->outcome.counted += counted && gt_span_starts(at->name, counted);
            execute(m, t);
        }
        if (at->operation == OP_bra && at->is_guarded && HAS(at, uni) && !t->first_uniform) {
            t->first_uniform = at;
            t->after_it = t->top->next;
        }
    }
}

/* ---- Threads that meet ---- */

/* The lane that a shuffle reads, or -1 for its own because that lies outside its segment. */
static int source_lane(const thread *t, int lane)
{
    const ptx_instruction *at = t->at;
    int step = (int)(value_of(t, at->first_count + 1) % WARP);
    int limits = (int)value_of(t, at->first_count + 2), segment = limits >> 8 & (WARP - 1);
    int first = lane & segment, last = first | (limits & (WARP - 1) & ~segment);
    if (HAS(at, up))
        return lane - step >= last ? lane - step : -1;
    int source = HAS(at, down)   ? lane + step
                 : HAS(at, bfly) ? lane ^ step
                                 : first | (step & ~segment);
    return source <= last ? source : -1;
}

static void finish_warp_operation(machine *m, thread *t, uint32_t lanes, const uint64_t *values)
{
    const ptx_instruction *at = t->at;
    int lane = (int)t->specials[LANEID],
        source = at->operation == OP_shfl ? source_lane(t, lane) : 0;
    uint32_t votes = 0;
    for (int i = 0; at->operation == OP_vote && i < WARP; i++)
        votes |= (uint32_t)(values[i] & 1) << i;
    if (at->operation == OP_vote)
        set(t, 0, HAS(at, ballot) ? votes : HAS(at, all) ? votes == lanes : votes != 0);
    if (at->operation == OP_shfl && source >= 0 && !(lanes >> source & 1))
        fault(m, t, "reads a lane that is not there");
    if (at->operation == OP_shfl)
        set(t, 0, (uint32_t)values[source < 0 ? lane : source]);
    if (at->operation == OP_shfl && at->first_count > 1)
        set(t, 1, source >= 0);
    t->state = RUNNING;
}

/* Lets the lanes go on that meet with `t`, if all of its mask are there or have ended. */
static bool meet_in_warp(machine *m, const thread *t)
{
    thread *warp = m->threads + (t - m->threads) / WARP * WARP;
    uint32_t mask = (uint32_t)value_of(t, t->at->count - 1), lanes = 0;
    uint64_t values[WARP] = {0};
    for (int lane = 0; lane < WARP && warp + lane < m->threads + m->thread_count; lane++) {
        if (!(mask >> lane & 1) || warp[lane].state == ENDED)
            continue;
        if (warp[lane].state != AT_WARP_OPERATION || warp[lane].at != t->at)
            return false;
        lanes |= UINT32_C(1) << lane;
        values[lane] = t->at->count > 1 ? value_of(&warp[lane], t->at->first_count) : 0;
    }
    for (int lane = 0; lane < WARP; lane++)
        if (lanes >> lane & 1)
            finish_warp_operation(m, &warp[lane], lanes, values);
    return lanes != 0;
}

/* Returns false once every thread has ended. */
static bool meet_at_barrier(machine *m)
{
    const ptx_instruction *barrier = NULL;
    uint64_t waiting = 0, votes = 0;
    for (const thread *t = m->threads; t < m->threads + m->thread_count; t++) {
        if (t->state == ENDED)
            continue;
        if (t->state != AT_BARRIER || (barrier && barrier != t->at))
            fault(m, t, "waits for threads that wait elsewhere");
        barrier = t->at;
        waiting++;
        votes += HAS(barrier, red) && value_of(t, barrier->count - 1) & 1;
    }
    for (thread *t = m->threads; !m->outcome.fault && t < m->threads + m->thread_count; t++) {
        if (t->state == AT_BARRIER && HAS(t->at, red))
            set(t, 0, HAS(t->at, popc) ? votes : HAS(t->at, and) ? votes == waiting : votes > 0);
        t->state = t->state == AT_BARRIER ? RUNNING : t->state;
    }
    return waiting > 0;
}

/* ---- Blocks ---- */

static void start_thread(machine *m, thread *t, const ptx_function *kernel, const uint64_t block[3])
{
    const ptx_launch *launch = m->launch;
    size_t rank = (size_t)(t - m->threads);
    *t = (thread){.local = t->local,
                  .specials[LANEID] = rank % WARP,
                  .specials[SHARED_SIZE] = launch->shared_bytes};
    for (int d = 0; d < 3; rank /= launch->block[d++]) {
        t->specials[TID + d] = rank % launch->block[d];
        t->specials[CTAID + d] = block[d];
        t->specials[NTID + d] = launch->block[d];
        t->specials[NCTAID + d] = launch->grid[d];
    }
    push(m, t, kernel);
    for (size_t i = 0; i < kernel->declared->parameter_count; i++)
        memcpy(t->local + kernel->parameters[i].number, launch->args[i],
               kernel->parameters[i].size);
}

static void run_block(machine *m, const ptx_function *kernel, const uint64_t block[3])
{
    for (size_t i = 0; i < m->program->shared_count; i++)
        memset(m->shared + m->program->shared[i].start, m->garbage, m->program->shared[i].size);
    memset(m->shared + DYNAMIC_SHARED, m->garbage, m->launch->shared_bytes);
    size_t count = m->thread_count;
    for (size_t i = 0; i < count; i++)
        start_thread(m, &m->threads[i], kernel, block);
    for (bool goes_on = true; goes_on && !m->outcome.fault;) {
        for (size_t i = 0; i < count; i++)
            run_thread(m, &m->threads[m->launch->backwards ? count - 1 - i : i]);
        goes_on = false;
        for (size_t i = 0; i < count && !m->outcome.fault; i++)
            goes_on |= m->threads[i].state == AT_WARP_OPERATION && meet_in_warp(m, &m->threads[i]);
        goes_on = goes_on || (!m->outcome.fault && meet_at_barrier(m));
    }
    for (size_t i = 0; i < count; i++) {
        thread *t = &m->threads[i];
        if (i % WARP && t->first_uniform == t[-1].first_uniform && t->after_it != t[-1].after_it)
            fault(m, NULL, "a branch that claims to be uniform divides a warp");
        end(m, t);
    }
}

static bool accepts_block(const gt_ptx_function *kernel, const uint32_t block[3])
{
    gt_lexer lexer = gt_lexer_of(kernel->directives);
    while (lexer.token.size && !gt_span_is(lexer.token, ".reqntid"))
        gt_lexer_take(&lexer);
    for (int d = 0; gt_lexer_accept(&lexer, d ? "," : ".reqntid"); d++)
        if (ptx_number(gt_lexer_take(&lexer)) != block[d % 3])
            return false;
    return block[0] * block[1] * block[2] <= (kernel->max_threads ? kernel->max_threads : 1024);
}

ptx_outcome ptx_run(const ptx_program *program, const ptx_launch *launch, ptx_memory *memory)
{
    static unsigned char garbage;
    const gt_ptx_function *declared =
        gt_ptx_function_named(&program->module, gt_span_of(launch->kernel));
    if (!declared || !accepts_block(declared, launch->block))
        return (ptx_outcome){.fault = "the launch is refused"};
    size_t threads = launch->block[0] * launch->block[1] * launch->block[2];
    machine m = {.program = program,
                 .launch = launch,
                 .memory = memory,
                 .shared = malloc(DYNAMIC_SHARED + launch->shared_bytes),
                 .threads = calloc(threads, sizeof(thread)),
                 .thread_count = threads,
                 .garbage = ++garbage,
                 .outcome = {.is_exact = true}};
    uint64_t width = launch->grid[0] - launch->first_block, height = launch->grid[1];
    uint64_t blocks = width * height * launch->grid[2];
    for (uint64_t i = 0; i < blocks && !m.outcome.fault; i++) {
        uint64_t n = launch->backwards ? blocks - 1 - i : i;
        run_block(
            &m, &program->functions[declared - program->module.functions],
            (uint64_t[]){launch->first_block + n % width, n / width % height, n / width / height});
    }
    for (size_t i = 0; i < threads; i++)
        free(m.threads[i].local);
    free(m.threads);
    free(m.shared);
    return m.outcome;
}
