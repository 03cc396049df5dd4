/* The elements of buffers, in C that both the device and the host can run. */
#ifndef GT_VERIFY_ELEMENTS_H
#define GT_VERIFY_ELEMENTS_H

#include <gridtune.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#ifdef __CUDACC__
#define GT_ANYWHERE static inline __host__ __device__
#else
#define GT_ANYWHERE static inline
#endif

/* Bytes that fill an OUT buffer; they are finite in every type. The reference is taken under the
 * first, which is large and negative as a float, so a minimum cannot hide it. No maximum hides the
 * high one, and no sum absorbs the faint one. */
enum { GT_POISON = 0xda, GT_HIGH_POISON = 0x5a, GT_FAINT_POISON = 0x3c };

GT_ANYWHERE unsigned gt_type_size(gridtune_type type)
{
    if (type == GRIDTUNE_I8 || type == GRIDTUNE_U8)
        return 1;
    if (type == GRIDTUNE_I32 || type == GRIDTUNE_U32 || type == GRIDTUNE_F32)
        return 4;
    return type == GRIDTUNE_I64 || type == GRIDTUNE_U64 || type == GRIDTUNE_F64 ? 8 : 2;
}

GT_ANYWHERE bool gt_type_is_float(gridtune_type type)
{
    return type >= GRIDTUNE_F16 && type <= GRIDTUNE_F64;
}

GT_ANYWHERE uint64_t gt_load_bits(const void *element, unsigned size)
{
    if (size == 4)
        return *(const uint32_t *)element;
    if (size == 8)
        return *(const uint64_t *)element;
    return size == 2 ? *(const uint16_t *)element : *(const uint8_t *)element;
}

GT_ANYWHERE uint64_t gt_poison_bits(unsigned char byte, unsigned size)
{
    return (0x0101010101010101u * byte) >> (64 - 8 * size);
}

GT_ANYWHERE double gt_half_value(uint64_t bits)
{
    unsigned exponent = (bits >> 10) & 31, fraction = bits & 1023;
    double magnitude = exponent ? (1024.0 + fraction) * (1u << (exponent - 1)) : fraction;
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return (bits & 0x8000 ? -magnitude : magnitude) / (1 << 24);
}

/* The type is a floating-point one. */
GT_ANYWHERE double gt_float_value(gridtune_type type, uint64_t bits)
{
    if (type == GRIDTUNE_F16)
        return gt_half_value(bits);
    if (type == GRIDTUNE_F64) {
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    uint32_t word = (uint32_t)(type == GRIDTUNE_BF16 ? bits << 16 : bits);
    float value;
    memcpy(&value, &word, sizeof value);
    return value;
}

#endif
