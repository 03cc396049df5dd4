/* What the interpreter's pure instructions and atomics compute. */
#include "ptx/program.h"

#include "base/random.h"

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

uint64_t ptx_hash(uint64_t a, uint64_t b)
{
    a = gt_random(&a) ^ b;
    return gt_random(&a);
}

static int128 whole(uint64_t value, ptx_type type)
{
    value = ptx_extend(value, type);
    return type.kind == 's' ? (int128)(int64_t)value : (int128)value;
}

static bool compare(const ptx_instruction *setp, int128 a, int128 b)
{
    if (a == b)
        return HAS(setp, eq) || HAS(setp, le) || HAS(setp, ge) || HAS(setp, ls) || HAS(setp, hs);
    if (a < b)
        return HAS(setp, ne) || HAS(setp, lt) || HAS(setp, le) || HAS(setp, lo) || HAS(setp, ls);
    return HAS(setp, ne) || HAS(setp, gt) || HAS(setp, ge) || HAS(setp, hi) || HAS(setp, hs);
}

static uint64_t multiply(const ptx_instruction *instruction, int128 a, int128 b, uint64_t added)
{
    unsigned bits = instruction->type.bits;
    uint128 product = (uint128)a * (uint128)b;
    return ptx_cut((uint64_t)(HAS(instruction, hi) ? product >> bits : product) + added,
                   HAS(instruction, wide) ? 2 * bits : bits);
}

static uint64_t add(const ptx_instruction *instruction, const uint64_t *in, bool *carry)
{
    unsigned bits = instruction->type.bits;
    uint128 sum = (uint128)ptx_cut(in[0], bits) + ptx_cut(in[1], bits) +
                  (instruction->operation == OP_addc && *carry);
    if (HAS(instruction, cc))
        *carry = sum >> bits;
    return (uint64_t)sum;
}

/* A field that passes the value's end is cut off there. */
static uint64_t extract_field(ptx_type type, uint64_t value, unsigned start, unsigned length)
{
    if (!length)
        return 0;
    int128 rest = whole(value, type) >> (start < type.bits ? start : type.bits);
    return ptx_extend((uint64_t)rest, (ptx_type){type.kind, length < 64 ? length : 64});
}

static uint64_t insert_field(uint64_t field, uint64_t into, unsigned start, unsigned length)
{
    uint64_t mask = start < 64 ? ptx_cut(UINT64_MAX, length) << start : 0;
    return mask ? (into & ~mask) | (field << start & mask) : into;
}

static uint64_t compute_integer(const ptx_instruction *instruction, const uint64_t *in, bool *carry)
{
    ptx_type type = instruction->type;
    int128 a = whole(in[0], type), b = whole(in[1], type);
    unsigned shift = (uint32_t)in[1] < 64 ? (unsigned)in[1] : 64;
    switch (instruction->operation) {
    case OP_add:
    case OP_addc:
        return add(instruction, in, carry);
    case OP_sub:
        return in[0] - in[1];
    case OP_div:
        return b ? (uint64_t)(a / b) : UINT64_MAX;
    case OP_rem:
        return b ? (uint64_t)(a % b) : UINT64_MAX;
    case OP_neg:
        return -in[0];
    case OP_abs:
        return (uint64_t)(a < 0 ? -a : a);
    case OP_min:
        return (uint64_t)(a < b ? a : b);
    case OP_max:
        return (uint64_t)(a > b ? a : b);
    case OP_and:
        return in[0] & in[1];
    case OP_or:
        return in[0] | in[1];
    case OP_xor:
        return in[0] ^ in[1];
    case OP_not:
        return ~in[0];
    case OP_shl:
        return (uint64_t)((uint128)in[0] << shift);
    case OP_shr:
        return (uint64_t)(a >> shift);
    case OP_bfe:
        return extract_field(type, in[0], (uint8_t)in[1], (uint8_t)in[2]);
    case OP_bfi:
        return insert_field(in[0], in[1], (uint8_t)in[2], (uint8_t)in[3]);
    case OP_popc:
        return (uint64_t)__builtin_popcountll((uint64_t)a);
    default:
        return in[2] & 1 ? in[0] : in[1];
    }
}

uint64_t ptx_compute(const ptx_instruction *instruction, const uint64_t *in, bool *carry)
{
    ptx_type type = instruction->type;
    if (instruction->operation == OP_mul || instruction->operation == OP_mad)
        return multiply(instruction, whole(in[0], type), whole(in[1], type), in[2]);
    if (instruction->operation == OP_cvt)
        return ptx_extend(ptx_extend(in[0], type), instruction->first_type);
    if (instruction->operation != OP_setp)
        return ptx_cut(compute_integer(instruction, in, carry), type.bits);
    bool holds = compare(instruction, whole(in[0], type), whole(in[1], type)), other = in[2] & 1;
    return HAS(instruction, and)  ? holds && other
           : HAS(instruction, or) ? holds || other
                                  : holds != (HAS(instruction, xor) && other);
}

/* A sum of floats is taken as one of integers, so that its order does not matter. */
uint64_t ptx_combine(const ptx_instruction *atomic, uint64_t old, uint64_t operand)
{
    if (HAS(atomic, min) || HAS(atomic, max))
        return (whole(old, atomic->type) < whole(operand, atomic->type)) == HAS(atomic, min)
                   ? old
                   : operand;
    return HAS(atomic, add)   ? old + operand
           : HAS(atomic, and) ? old & operand
           : HAS(atomic, or)  ? old | operand
           : HAS(atomic, xor) ? old ^ operand
                              : operand;
}
