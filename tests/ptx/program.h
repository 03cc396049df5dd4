/* Inside the interpreter: a decoded module, and the memory that it runs on. */
#ifndef GT_TESTS_PTX_PROGRAM_H
#define GT_TESTS_PTX_PROGRAM_H

#include "ptx/interpreter.h"
#include "ptx/module.h"

/* clang-format off */
#define PTX_OPERATIONS(X)                                                                          \
    X(hashed) X(mov) X(add) X(addc) X(sub) X(mul) X(mad) X(div) X(rem) X(neg) X(abs) X(min) X(max) \
    X(and) X(or) X(xor) X(not) X(shl) X(shr) X(bfe) X(bfi) X(popc) X(cvt) X(setp) X(selp) X(cvta)  \
    X(ld) X(st) X(atom) X(red) X(bra) X(call) X(ret) X(exit) X(trap) X(bar) X(barrier) X(shfl)     \
    X(vote) X(griddepcontrol) X(membar) X(fence) X(prefetch) X(isspacep)
#define PTX_MODIFIERS(X)                                                                           \
    X(lo) X(hi) X(wide) X(cc) X(sat) X(to) X(uni) X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs)  \
    X(add) X(min) X(max) X(and) X(or) X(xor) X(exch) X(warp) X(red) X(popc) X(up) X(down) X(bfly)  \
    X(ballot) X(all) X(any) X(wait) X(global) X(const) X(shared) X(local) X(param) X(cas)
/* clang-format on */

#define PTX_OPERATION(name) OP_##name,
#define PTX_MODIFIER(name) MODIFIER_##name,
typedef enum ptx_operation { PTX_OPERATIONS(PTX_OPERATION) } ptx_operation;
enum { PTX_MODIFIERS(PTX_MODIFIER) };
#define HAS(instruction, name) ((instruction)->modifiers >> MODIFIER_##name & 1)

enum {
    TID = 0,
    CTAID = 3,
    NTID = 6,
    NCTAID = 9,
    LANEID = 12,
    SHARED_SIZE,
    TIMER,
    SPECIAL_REGISTERS
};

/* An operand's value is `number`, plus one of these. */
typedef enum ptx_base { NO_BASE, REGISTER, SPECIAL, FRAME } ptx_base;

typedef struct ptx_operand {
    ptx_base base;
    uint32_t index;
    uint64_t number;
    uint32_t size; /* of the variable that it names */
    bool negated;
    unsigned char position; /* the operands in one pair of brackets share it */
} ptx_operand;

typedef struct ptx_type {
    char kind; /* 'u', 's', 'b', 'f' or 'p' */
    unsigned bits;
} ptx_type;

typedef struct ptx_instruction {
    gt_span name;
    uint64_t name_hash, modifiers;
    ptx_operation operation;
    ptx_type first_type, type; /* they differ only where the name has two */
    bool is_guarded;
    ptx_operand guard, *operands;
    unsigned count, first_count; /* of all operands, and of those in the first position */
    size_t target;               /* a branch's instruction, or a call's function */
    unsigned callee_at;          /* the operand that names that function */
} ptx_instruction;

typedef struct ptx_function {
    const gt_ptx_function *declared;
    ptx_instruction *code;
    size_t length, registers, frame_bytes;
    ptx_operand *results, *parameters;
} ptx_function;

typedef struct ptx_range {
    uint64_t start, size;
} ptx_range;

enum { MAX_SHARED_VARIABLES = 256, DYNAMIC_SHARED = 1 << 18 };

struct ptx_program {
    gt_heap heap;
    gt_ptx_module module;
    ptx_function *functions; /* as the module's */
    uint64_t *addresses;     /* of the module's variables */
    ptx_range shared[MAX_SHARED_VARIABLES];
    size_t shared_count;
};

/* A literal such as "-5", "0x1fU" or "0f3F800000", without its sign. */
uint64_t ptx_number(gt_span token);

uint64_t ptx_hash(uint64_t a, uint64_t b);

static inline uint64_t ptx_cut(uint64_t value, unsigned bits)
{
    return bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value;
}

/* With its sign, if the type has one. */
static inline uint64_t ptx_extend(uint64_t value, ptx_type type)
{
    unsigned unused = 64 - type.bits;
    return type.kind == 's' ? (uint64_t)((int64_t)(value << unused) >> unused)
                            : ptx_cut(value, type.bits);
}

/* The result of a pure instruction with one. `in` has its inputs, and then zeros. */
uint64_t ptx_compute(const ptx_instruction *instruction, const uint64_t *in, bool *carry);

/* What an atomic leaves in memory. */
uint64_t ptx_combine(const ptx_instruction *atomic, uint64_t old, uint64_t operand);

/* The bytes at an aligned address, which are noted as read, written or both. */
unsigned char *ptx_memory_access(ptx_memory *memory, uint64_t address, size_t size, bool reads,
                                 bool writes);

#endif
