#include "binary/symbols.h"

#include "base/hash.h"
#include "binary/cubin.h"
#include "ptx/module.h"

#include <stdlib.h>

enum { INSTRUCTION_BYTES = 16, BANK_ADDRESSES = 4, BANK_SIZE = 1 << 16 };

/* The numbers of the sections that belong to a function's code, or 0. */
typedef struct gt_sections_of_code {
    size_t relocations[2], attributes, constants, shared;
} gt_sections_of_code;

static uint64_t mix(uint64_t hash, uint64_t number)
{
    return gt_hash(&number, sizeof number, hash);
}

static uint64_t mix_span(uint64_t hash, gt_span span)
{
    return gt_hash(span.data, span.size, hash);
}

static int compare_symbols(const void *a, const void *b)
{
    return gt_span_compare(((const gt_elf_symbol *)a)->name, ((const gt_elf_symbol *)b)->name);
}

static gt_elf_symbol target_of(const gt_elf *cubin, const Elf64_Rela *relocation)
{
    return gt_elf_symbol_at(cubin, ELF64_R_SYM(relocation->r_info));
}

static gridtune_status read_addresses(gt_heap *heap, gt_cubin_symbols *symbols,
                                      const gt_elf_section *relocations)
{
    symbols->address_count = relocations->bytes.size / sizeof(Elf64_Rel);
    if (!(symbols->addresses = gt_heap_array(heap, symbols->address_count, sizeof(gt_span))))
        return gt_no_memory();
    Elf64_Rela relocation;
    for (size_t i = 0; gt_elf_relocation_at(relocations, i, &relocation); i++) {
        size_t slot = relocation.r_offset / sizeof(uint64_t);
        if (slot < symbols->address_count)
            symbols->addresses[slot] = target_of(&symbols->elf, &relocation).name;
    }
    return GRIDTUNE_OK;
}

static gridtune_status note_section(gt_heap *heap, gt_cubin_symbols *symbols, size_t index)
{
    gt_elf_section section = gt_elf_section_at(&symbols->elf, index);
    if (section.header.sh_info >= symbols->elf.section_count)
        return GRIDTUNE_OK;
    gt_sections_of_code *owner = &symbols->companions[section.header.sh_info];
    if (gt_span_is(section.name, ".rel.nv.constant4") ||
        gt_span_is(section.name, ".rela.nv.constant4"))
        return symbols->addresses ? GRIDTUNE_OK : read_addresses(heap, symbols, &section);
    if (gt_elf_has_relocations(&section))
        owner->relocations[section.header.sh_type == SHT_RELA] = index;
    else if (gt_span_starts(section.name, ".nv.info."))
        owner->attributes = index;
    else if (gt_span_starts(section.name, ".nv.constant2."))
        owner->constants = index;
    else if (gt_span_starts(section.name, ".nv.shared."))
        owner->shared = index;
    return GRIDTUNE_OK;
}

gridtune_status gt_symbols_read(gt_heap *heap, const gt_elf *cubin, gt_cubin_symbols *symbols)
{
    *symbols = (gt_cubin_symbols){
        .elf = *cubin,
        .sorted = gt_heap_array(heap, cubin->symbol_count, sizeof *symbols->sorted),
        .companions = gt_heap_array(heap, cubin->section_count, sizeof *symbols->companions)};
    if (!symbols->sorted || !symbols->companions)
        return gt_no_memory();
    for (size_t i = 1; i < cubin->section_count; i++)
        GT_TRY(note_section(heap, symbols, i));
    for (size_t i = 0; i < cubin->symbol_count; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(cubin, i);
        if (!symbol.name.size || ELF64_ST_TYPE(symbol.entry.st_info) == STT_SECTION)
            continue;
        symbols->sorted[symbols->count++] = symbol;
        if (cubin->header.e_type != ET_REL &&
            gt_span_is(gt_elf_section_at(cubin, symbol.entry.st_shndx).name, ".nv.constant3"))
            symbols->layout += mix_span(symbol.entry.st_value, symbol.name);
    }
    qsort(symbols->sorted, symbols->count, sizeof *symbols->sorted, compare_symbols);
    return GRIDTUNE_OK;
}

const gt_elf_symbol *gt_symbol_named(const gt_cubin_symbols *symbols, gt_span name, size_t *count)
{
    const gt_elf_symbol *all = symbols->sorted, wanted = {.name = name};
    const gt_elf_symbol *first =
        all ? bsearch(&wanted, all, symbols->count, sizeof *all, compare_symbols) : NULL;
    while (first && first > all && gt_span_equal(first[-1].name, name))
        first--;
    for (size_t i = 0; count; i++) {
        *count = i;
        if (!first || first + i == all + symbols->count || !gt_span_equal(first[i].name, name))
            break;
    }
    return first;
}

const gt_elf_symbol *gt_function_named(const gt_cubin_symbols *symbols, gt_span name)
{
    size_t count;
    const gt_elf_symbol *found = gt_symbol_named(symbols, name, &count), *function = NULL;
    /* One file's private function may have the name of another's visible one. */
    for (size_t i = 0; i < count; i++)
        if (ELF64_ST_TYPE(found[i].entry.st_info) == STT_FUNC &&
            found[i].entry.st_shndx != SHN_UNDEF &&
            found[i].entry.st_shndx < symbols->elf.section_count &&
            (!function || ELF64_ST_BIND(found[i].entry.st_info) != STB_LOCAL))
            function = &found[i];
    return function;
}

static gt_span code_of(const gt_cubin_symbols *symbols, const gt_elf_symbol *function)
{
    return gt_elf_section_at(&symbols->elf, function->entry.st_shndx).bytes;
}

/* Counts through those with an addend and those without. */
static bool relocation_of(const gt_cubin_symbols *symbols, const gt_elf_symbol *function,
                          size_t index, Elf64_Rela *relocation)
{
    const size_t *sections = symbols->companions[function->entry.st_shndx].relocations;
    gt_elf_section plain = gt_elf_section_at(&symbols->elf, sections[0]),
                   added = gt_elf_section_at(&symbols->elf, sections[1]);
    size_t plain_count = plain.bytes.size / sizeof(Elf64_Rel);
    return index < plain_count ? gt_elf_relocation_at(&plain, index, relocation)
                               : gt_elf_relocation_at(&added, index - plain_count, relocation);
}

/* ---- What a linker changes ---- */

typedef struct relocated {
    bool is_relocated;
    gt_span target;
} relocated;

static bool agrees(const relocated *instructions, const gt_cubin_symbols *linked,
                   const gt_elf_symbol *function, gt_span before)
{
    gt_span after = code_of(linked, function);
    size_t count = before.size / INSTRUCTION_BYTES;
    for (size_t i = 0; i < count; i++)
        if (!instructions[i].is_relocated &&
            memcmp(before.data + i * INSTRUCTION_BYTES, after.data + i * INSTRUCTION_BYTES,
                   INSTRUCTION_BYTES) != 0)
            return false;
    Elf64_Rela relocation;
    for (size_t i = 0; relocation_of(linked, function, i, &relocation); i++) {
        size_t at = relocation.r_offset / INSTRUCTION_BYTES;
        gt_span target = target_of(&linked->elf, &relocation).name;
        if (target.size && (at >= count || !gt_span_equal(instructions[at].target, target)))
            return false;
    }
    return true;
}

gridtune_status gt_could_link(const gt_cubin_symbols *object, const gt_cubin_symbols *linked,
                              gt_span name, bool *could)
{
    const gt_elf_symbol *before = gt_function_named(object, name),
                        *after = before ? gt_function_named(linked, name) : NULL;
    gt_span code = after ? code_of(object, before) : (gt_span){0};
    *could = false;
    if (!code.size || code.size != code_of(linked, after).size)
        return GRIDTUNE_OK;
    size_t count = code.size / INSTRUCTION_BYTES;
    relocated *instructions = calloc(count + 1, sizeof *instructions);
    if (!instructions)
        return gt_no_memory();
    Elf64_Rela relocation;
    for (size_t i = 0; relocation_of(object, before, i, &relocation); i++) {
        size_t at = relocation.r_offset / INSTRUCTION_BYTES;
        relocated *instruction = &instructions[at < count ? at : count];
        gt_span target = target_of(&object->elf, &relocation).name;
        *instruction = (relocated){true, target.size ? target : instruction->target};
    }
    *could = agrees(instructions, linked, after, code);
    free(instructions);
    return GRIDTUNE_OK;
}

/* ---- Digests ---- */

uint64_t gt_parameter_hash(size_t offset, size_t size)
{
    return mix(offset, size);
}

static bool is_bound(unsigned kind)
{
    return kind == GT_ATTRIBUTE_MOST_THREADS || kind == GT_ATTRIBUTE_REQUIRED_THREADS ||
           (kind >= GT_ATTRIBUTE_CLUSTER && kind <= GT_ATTRIBUTE_LARGEST_CLUSTER);
}

/* From sm_90 a block's first KiB is the system's, and the size includes it. If any kernel of a
 * module has dynamic shared memory, all have that much, and all are padded. */
static uint64_t shared_bytes_of(const gt_elf *cubin, size_t section)
{
    enum { RESERVED_BYTES = 1024, PADDING = 16 };
    uint64_t bytes = section ? gt_elf_section_at(cubin, section).header.sh_size : 0;
    if (cubin->header.e_type != ET_REL && bytes >= RESERVED_BYTES &&
        gt_cubin_target_arch(cubin) >= 90)
        bytes -= RESERVED_BYTES;
    return (bytes + PADDING - 1) / PADDING * PADDING;
}

gt_figures gt_function_figures(const gt_cubin_symbols *symbols, const gt_elf_symbol *function)
{
    const gt_sections_of_code *sections = &symbols->companions[function->entry.st_shndx];
    gt_span records = gt_elf_section_at(&symbols->elf, sections->attributes).bytes;
    gt_figures figures = {0};
    figures.shared_bytes = shared_bytes_of(&symbols->elf, sections->shared);
    for (gt_cubin_attribute attribute; gt_cubin_next_attribute(&records, &attribute);) {
        gt_cubin_parameter parameter;
        uint32_t sides[3];
        if (gt_cubin_read_parameter(&attribute, &parameter))
            figures.parameters += gt_parameter_hash(parameter.offset, parameter.size);
        if (!is_bound(attribute.kind))
            continue;
        figures.bounds += mix_span(0, attribute.whole);
        if (attribute.kind < GT_ATTRIBUTE_CLUSTER &&
            gt_span_read(attribute.value, 0, sides, sizeof sides))
            figures.max_threads = (uint64_t)sides[0] * sides[1] * sides[2];
    }
    return figures;
}

/* The compiler numbers its own data through the module, and ptxas a function's shared variables. */
static uint64_t identity_of(const gt_elf *cubin, const gt_elf_symbol *symbol)
{
    gt_span name = symbol->name, value = {0};
    gt_elf_section home = gt_elf_section_at(cubin, symbol->entry.st_shndx);
    if (gt_span_starts(home.name, ".nv.constant2"))
        return symbol->entry.st_value;
    if (gt_is_compiler_data(name) && gt_span_starts(home.name, ".nv.global")) {
        gt_span_part(home.bytes, symbol->entry.st_value, symbol->entry.st_size, &value);
        return mix_span(symbol->entry.st_size, value);
    }
    const char *suffix =
        name.size ? memmem(name.data, name.size, GT_FILE_SUFFIX, strlen(GT_FILE_SUFFIX)) : NULL;
    name.size = suffix ? (size_t)(suffix - name.data) : name.size;
    while (gt_span_starts(name, "$") && strchr("0123456789", name.data[name.size - 1]))
        name.size--;
    return mix_span(gt_span_starts(name, "$") ? symbol->entry.st_size : 0, name);
}

/* An operand of the bank of addresses counts by its variable. Its slot is left out only where the
 * instruction is known to be a load of a constant, since an immediate operand may look like one. */
static uint64_t digest_code(const gt_cubin_symbols *symbols, gt_span code)
{
    enum { OPCODE_MASK = 0xfff, MOV = 0xa02, ULDC = 0xab9, LDC = 0xb82, LDCU = 0x7ac };
    uint64_t hash = 0, words[2];
    /* Earlier instructions have another layout, so there every slot must be the same. */
    for (size_t i = 0; gt_cubin_target_arch(&symbols->elf) < 70 && i < symbols->address_count; i++)
        hash = mix_span(hash, symbols->addresses[i]);
    for (size_t at = 0; gt_span_read(code, at, words, sizeof words); at += sizeof words) {
        unsigned opcode = words[0] & OPCODE_MASK, shift = opcode == LDCU ? 37 : 38;
        size_t slot = (words[0] >> shift) % BANK_SIZE / sizeof(uint64_t);
        bool is_load = opcode == MOV || opcode == ULDC || opcode == LDC || opcode == LDCU;
        const gt_elf_symbol *variable =
            words[0] >> 54 == BANK_ADDRESSES && slot < symbols->address_count
                ? gt_symbol_named(symbols, symbols->addresses[slot], NULL)
                : NULL;
        words[0] -= variable && is_load ? slot * sizeof(uint64_t) << shift : 0;
        hash = gt_hash(words, sizeof words, hash);
        hash = variable ? mix(hash, identity_of(&symbols->elf, variable)) : hash;
    }
    return hash;
}

uint64_t gt_function_digest(const gt_cubin_symbols *symbols, const gt_elf_symbol *function)
{
    const gt_elf *cubin = &symbols->elf;
    gt_figures figures = gt_function_figures(symbols, function);
    size_t constants = symbols->companions[function->entry.st_shndx].constants;
    uint64_t hash = mix(digest_code(symbols, code_of(symbols, function)), symbols->layout);
    hash = mix(mix(mix(hash, figures.parameters), figures.bounds), figures.shared_bytes);
    hash = mix_span(hash, gt_elf_section_at(cubin, constants).bytes);
    Elf64_Rela relocation;
    for (size_t i = 0; relocation_of(symbols, function, i, &relocation); i++) {
        gt_elf_symbol target = target_of(cubin, &relocation);
        hash += mix(mix(mix(identity_of(cubin, &target), relocation.r_offset),
                        ELF64_R_TYPE(relocation.r_info)),
                    (uint64_t)relocation.r_addend);
    }
    return hash;
}
