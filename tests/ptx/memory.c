/* The interpreter's global memory: a hash table of lines, which come to be when first touched. */
#include "ptx/program.h"

#include "ptx/token.h"
#include "support/testing.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LINE = 64 };

typedef struct line {
    uint64_t address;       /* 0 for a free slot */
    uint64_t read, written; /* a bit for each byte */
    bool is_private;
    unsigned char bytes[LINE];
} line;

struct ptx_memory {
    line *lines;
    size_t count, capacity;
};

static line *slot_of(const ptx_memory *memory, uint64_t address)
{
    size_t slot = address * 0x9e3779b97f4a7c15U >> 32;
    for (;; slot++) {
        line *found = &memory->lines[slot & (memory->capacity - 1)];
        if (!found->address || found->address == address)
            return found;
    }
}

static void grow(ptx_memory *memory)
{
    ptx_memory old = *memory;
    memory->capacity = old.capacity ? 4 * old.capacity : 512;
    memory->lines = calloc(memory->capacity, sizeof(line));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.lines[i].address)
            *slot_of(memory, old.lines[i].address) = old.lines[i];
    free(old.lines);
}

static line *line_of(ptx_memory *memory, uint64_t address)
{
    if (2 * memory->count >= memory->capacity)
        grow(memory);
    address -= address % LINE;
    line *found = slot_of(memory, address);
    if (found->address)
        return found;
    memory->count++;
    found->address = address;
    for (size_t at = 0; at < LINE; at += sizeof(uint64_t))
        memcpy(found->bytes + at, &(uint64_t){ptx_hash(address, at)}, sizeof(uint64_t));
    return found;
}

unsigned char *ptx_memory_access(ptx_memory *memory, uint64_t address, size_t size, bool reads,
                                 bool writes)
{
    line *found = line_of(memory, address);
    uint64_t bits = ptx_cut(UINT64_MAX, (unsigned)size) << address % LINE;
    found->read |= reads && !found->is_private ? bits : 0;
    found->written |= writes ? bits : 0;
    return found->bytes + address % LINE;
}

void ptx_memory_set(ptx_memory *memory, uint64_t address, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *ptx_memory_access(memory, address + i, 1, false, false) = ((const uint8_t *)bytes)[i];
}

void ptx_memory_get(ptx_memory *memory, uint64_t address, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = *ptx_memory_access(memory, address + i, 1, false, false);
}

/* "-3", or "generic(table)+8". */
static uint64_t read_value(const ptx_program *program, gt_lexer *lexer)
{
    uint64_t value = 0;
    for (; lexer->token.size && !strchr(",}", *lexer->token.data); gt_lexer_take(lexer)) {
        const gt_ptx_variable *variable = gt_ptx_variable_named(&program->module, lexer->token);
        if (variable)
            value += program->addresses[variable - program->module.variables];
        else if (gt_lexer_accept(lexer, "-"))
            value -= ptx_number(lexer->token);
        else
            value += ptx_number(lexer->token);
    }
    return value;
}

static void initialise(ptx_memory *memory, const ptx_program *program, size_t index)
{
    const gt_ptx_variable *variable = &program->module.variables[index];
    uint64_t address = program->addresses[index];
    gt_lexer lexer = gt_lexer_of(variable->text);
    size_t size = 0;
    while (lexer.token.size && !gt_token_is(lexer.token, '='))
        size += gt_type_bits(gt_span_after(gt_lexer_take(&lexer), 1)) / 8;
    for (size_t i = 0; lexer.token.size && i < variable->size; i++)
        ptx_memory_set(memory, address + i, "", 1);
    while (gt_lexer_accept(&lexer, "=") || gt_lexer_accept(&lexer, ",")) {
        gt_lexer_accept(&lexer, "{");
        ptx_memory_set(memory, address, &(uint64_t){read_value(program, &lexer)}, size);
        address += size;
    }
}

static void add_variables(ptx_memory *memory, const ptx_program *program, bool are_private)
{
    for (size_t i = 0; i < program->module.variable_count; i++) {
        if (program->module.variables[i].space == GT_PTX_SHARED)
            continue;
        initialise(memory, program, i);
        for (size_t at = 0; are_private && at < program->module.variables[i].size; at += LINE)
            line_of(memory, program->addresses[i] + at)->is_private = true;
    }
}

ptx_memory *ptx_memory_create(const ptx_program *program)
{
    ptx_memory *memory = calloc(1, sizeof *memory);
    grow(memory);
    add_variables(memory, program, false);
    return memory;
}

void ptx_memory_add(ptx_memory *memory, const ptx_program *program)
{
    add_variables(memory, program, true);
}

void ptx_memory_copy(ptx_memory *memory, const ptx_program *to, const ptx_program *from,
                     const char *variable)
{
    const gt_ptx_variable *own = gt_ptx_variable_named(&to->module, gt_span_of(variable));
    for (size_t i = 0; own && i < own->size; i++) {
        unsigned char byte;
        ptx_memory_get(memory, ptx_address_of(from, variable) + i, &byte, 1);
        ptx_memory_set(memory, ptx_address_of(to, variable) + i, &byte, 1);
    }
}

void ptx_memory_free(ptx_memory *memory)
{
    free(memory->lines);
    free(memory);
}

size_t ptx_bytes_written(const ptx_memory *memory)
{
    size_t bytes = 0;
    for (size_t i = 0; i < memory->capacity; i++)
        bytes += (size_t)__builtin_popcountll(memory->lines[i].written);
    return bytes;
}

const char *ptx_memory_difference(const ptx_memory *original, const ptx_memory *variant)
{
    for (const line *at = variant->lines; at < variant->lines + variant->capacity; at++) {
        const line *expected = at->address ? slot_of(original, at->address) : at;
        if (at->written != expected->written)
            return format_text("other bytes were written near 0x%" PRIx64, at->address);
        if (at->written && memcmp(at->bytes, expected->bytes, LINE) != 0)
            return format_text("other values were written near 0x%" PRIx64, at->address);
        if (at->read & ~expected->read)
            return format_text("other bytes were read near 0x%" PRIx64, at->address);
    }
    return ptx_bytes_written(variant) == ptx_bytes_written(original) ? NULL
                                                                     : "fewer bytes were written";
}
