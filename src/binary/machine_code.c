/* NVIDIA does not document the encoding. From sm_70 to sm_121 an instruction has 16 bytes, and its
 * low nine bits are its operation. */
#include "binary/machine_code.h"

#include "binary/cubin.h"

#include <stdlib.h>

#define CODE_PREFIX ".text."

enum { FIRST_ARCH = 70, LAST_ARCH = 121, INSTRUCTION_BYTES = 16, ZERO_REGISTER = 255 };

/* What the second operand is, if the third is a register. */
enum { REGISTER = 1, CONSTANT = 5, UNIFORM_REGISTER = 6 };

enum {
    MUL = GT_APPROXIMATIONS + 1,
    ADD,
    FMA,
    DOUBLE = 3,
    PAIR = 6,
    HALF = FMA + PAIR + 1,
    OTHER = -1
};
_Static_assert(HALF + 1 == GT_KINDS_OF_ARITHMETIC, "each kind has a count");

static bool is_known(int arch)
{
    return arch >= FIRST_ARCH && arch <= LAST_ARCH;
}

static bool is_code(const gt_elf_section *section, const char *symbol)
{
    return gt_span_starts(section->name, CODE_PREFIX) &&
           (!symbol || gt_span_is(gt_span_after(section->name, strlen(CODE_PREFIX)), symbol));
}

/* An FFMA or a DFMA may have a minus on either factor, and two registers in either order. */
static void put_in_order(uint64_t words[2])
{
    const uint64_t minus_a = 1U << 8, minus_b = UINT64_C(1) << 63, absolute_a = 1U << 9,
                   absolute_b = UINT64_C(1) << 62, reuses = UINT64_C(3) << 58;
    uint64_t a = words[0] >> 24 & 0xff, b = words[0] >> 32 & 0xff;
    uint64_t operation = words[0] & 0x1ff, kind_of_b = words[0] >> 9 & 7;
    if ((operation != 0x23 && operation != 0x2b) ||
        (kind_of_b != REGISTER && kind_of_b != CONSTANT && kind_of_b != UNIFORM_REGISTER) ||
        words[1] & absolute_a || words[0] & absolute_b)
        return;
    words[0] ^= kind_of_b == REGISTER && a > b ? (a ^ b) << 24 | (a ^ b) << 32 : 0;
    words[1] = (words[1] & ~reuses) ^ (words[0] & minus_b ? minus_a : 0);
    words[0] &= ~minus_b;
}

static bool same_instructions(gt_span a, gt_span b, int arch)
{
    uint64_t first[2], second[2];
    if (!is_known(arch) || a.size != b.size || a.size % INSTRUCTION_BYTES)
        return gt_span_equal(a, b);
    for (size_t at = 0;
         gt_span_read(a, at, first, sizeof first) && gt_span_read(b, at, second, sizeof second);
         at += INSTRUCTION_BYTES) {
        put_in_order(first);
        put_in_order(second);
        if (memcmp(first, second, sizeof first) != 0)
            return false;
    }
    return true;
}

bool gt_same_machine_code(const gt_elf *a, const gt_elf *b, int arch)
{
    for (size_t i = 0; i < a->section_count; i++) {
        gt_elf_section first = gt_elf_section_at(a, i), second = gt_elf_section_at(b, i);
        if (is_code(&first, NULL) && !same_instructions(first.bytes, second.bytes, arch))
            return false;
    }
    return a->section_count == b->section_count;
}

gt_span gt_machine_code_of(const gt_elf *cubin, const char *symbol)
{
    for (size_t i = 0; i < cubin->section_count; i++) {
        gt_elf_section section = gt_elf_section_at(cubin, i);
        if (is_code(&section, symbol))
            return section.bytes;
    }
    return gt_span_of("");
}

/* ptxas chooses freely among the instructions for halves, and with a first operand of zero it uses
 * them to move and convert. */
static int kind_of(uint64_t word, int arch)
{
    static const struct {
        unsigned operation;
        int kind;
    } kinds[] = {{0x108, GT_APPROXIMATIONS},
                 {0x20, MUL},
                 {0x21, ADD},
                 {0x23, FMA},
                 {0x56, MUL},
                 {0x54, ADD},
                 {0x55, FMA},
                 {0x28, DOUBLE + MUL},
                 {0x29, DOUBLE + ADD},
                 {0x2b, DOUBLE + FMA},
                 {0x4a, PAIR + MUL},
                 {0x4b, PAIR + ADD},
                 {0x49, PAIR + FMA},
                 {0x30, HALF},
                 {0x31, HALF},
                 {0x32, HALF},
                 {0x35, HALF}};
    unsigned operation = word & 0x1ff;
    if (operation == 0x35 && arch >= 100) /* there it adds integers */
        return OTHER;
    for (size_t i = 0; i < GT_COUNT(kinds); i++)
        if (operation == kinds[i].operation)
            return kinds[i].kind == HALF && (word >> 24 & 0xff) == ZERO_REGISTER ? OTHER
                                                                                 : kinds[i].kind;
    return OTHER;
}

static void count(gt_span code, int arch, int step, gt_arithmetic *found)
{
    uint64_t word;
    for (size_t at = 0; gt_span_read(code, at, &word, sizeof word); at += INSTRUCTION_BYTES) {
        int kind = kind_of(word, arch);
        if (kind != OTHER)
            found->counts[kind] += (uint32_t)step;
    }
}

/* In relocatable and linked code each function has a section, which its callers' relocations name.
 * Returns whether it has reached one more. */
static bool reach_callees(const gt_elf *cubin, bool *is_reached)
{
    bool has_grown = false;
    for (size_t i = 0; i < cubin->section_count; i++) {
        gt_elf_section section = gt_elf_section_at(cubin, i);
        size_t caller = section.header.sh_info;
        Elf64_Rela relocation;
        if (!gt_elf_has_relocations(&section) || caller >= cubin->section_count ||
            !is_reached[caller])
            continue;
        for (size_t at = 0; gt_elf_relocation_at(&section, at, &relocation); at++) {
            size_t callee = gt_elf_symbol_at(cubin, ELF64_R_SYM(relocation.r_info)).entry.st_shndx;
            gt_elf_section code = gt_elf_section_at(cubin, callee);
            if (is_code(&code, NULL) && !is_reached[callee])
                has_grown = is_reached[callee] = true;
        }
    }
    return has_grown;
}

static void count_reached(const gt_elf *cubin, const bool *is_reached, int arch,
                          gt_arithmetic *found)
{
    for (size_t i = 0; i < cubin->section_count; i++)
        if (is_reached[i])
            count(gt_elf_section_at(cubin, i).bytes, arch, 1, found);
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        gt_elf_symbol function = gt_elf_symbol_at(cubin, i);
        size_t home = function.entry.st_shndx;
        gt_span code;
        if (home < cubin->section_count && is_reached[home] && gt_cubin_is_routine(&function) &&
            gt_span_part(gt_elf_section_at(cubin, home).bytes, function.entry.st_value,
                         function.entry.st_size, &code))
            count(code, arch, -1, found);
    }
}

bool gt_count_arithmetic(const gt_elf *cubin, const char *symbol, int arch, gt_arithmetic *found)
{
    bool *is_reached = calloc(cubin->section_count + 1, sizeof *is_reached);
    *found = (gt_arithmetic){0};
    if (!is_reached)
        return false;
    for (size_t i = 0; i < cubin->section_count; i++) {
        gt_elf_section section = gt_elf_section_at(cubin, i);
        is_reached[i] = is_code(&section, symbol);
    }
    while (reach_callees(cubin, is_reached))
        continue;
    count_reached(cubin, is_reached, arch, found);
    free(is_reached);
    return is_known(arch);
}
