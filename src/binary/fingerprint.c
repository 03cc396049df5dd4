/* The code is taken as a graph. A node is a cubin's section or a PTX function or variable, with a
 * hash of its own, and an edge is a call or a use. A fingerprint sums what the kernel can reach. */
#include "binary/fingerprint.h"

#include "base/hash.h"
#include "binary/cubin.h"
#include "binary/ptx_names.h"
#include "ptx/token.h"

#include <stdlib.h>

/* The constant banks that hold __constant__ variables and the addresses of __device__ ones. */
enum { BANK_CONSTANTS = 3, BANK_ADDRESSES = 4, BANK_SIZE = 1 << 16, INSTRUCTION_SIZE = 16 };

/* The instructions of earlier architectures have another layout, which is not read. */
enum { FIRST_DECODED_ARCH = 70 };

typedef struct node {
    uint64_t hash;
    size_t last_edge; /* counted from 1 */
    size_t walk;      /* the last that came here */
    size_t next;      /* to be visited in that walk */
} node;

typedef struct edge {
    size_t to, previous;
} edge;

typedef struct graph {
    gt_heap heap;
    node *nodes;
    edge *edges;
    size_t edge_count, edge_capacity, walks;
    bool out_of_memory;
    gt_fingerprint_visitor *visit;
    void *user;
} graph;

static uint64_t mix(uint64_t hash, uint64_t number)
{
    return gt_hash(&number, sizeof number, hash);
}

static uint64_t mix_span(uint64_t hash, gt_span span)
{
    return gt_hash(span.data, span.size, hash);
}

static void add_edge(graph *code, size_t from, size_t to)
{
    size_t last = code->nodes[from].last_edge;
    if (from == to || (last && code->edges[last - 1].to == to))
        return;
    edge *edges = gt_with_room(code->edges, code->edge_count, &code->edge_capacity, sizeof *edges);
    if (!edges) {
        code->out_of_memory = true;
        return;
    }
    code->edges = edges;
    edges[code->edge_count++] = (edge){to, last};
    code->nodes[from].last_edge = code->edge_count;
}

static gridtune_status visit_kernel(graph *code, gt_span symbol, size_t root)
{
    if (code->out_of_memory)
        return gt_no_memory();
    node *nodes = code->nodes;
    uint64_t sum = 0;
    nodes[root].walk = ++code->walks;
    nodes[root].next = SIZE_MAX;
    for (size_t at = root; at != SIZE_MAX; at = nodes[at].next) {
        sum += nodes[at].hash;
        for (size_t e = nodes[at].last_edge; e; e = code->edges[e - 1].previous) {
            size_t to = code->edges[e - 1].to;
            if (nodes[to].walk == code->walks)
                continue;
            nodes[to].walk = code->walks;
            nodes[to].next = nodes[at].next;
            nodes[at].next = to;
        }
    }
    return code->visit(symbol, mix(nodes[root].hash, sum), code->user);
}

/* The length of the tag that nvcc puts into the names of what is private to a source file, if one
 * starts here. It changes with host code. */
static size_t file_tag_length(gt_span text)
{
    size_t prefix = gt_span_starts(text, "__nv_static_") ? strlen("__nv_static_") : 0;
    size_t end = prefix;
    uint64_t length;
    while (end < text.size && end < prefix + 4 && text.data[end] >= '0' && text.data[end] <= '9')
        end++;
    gt_span rest = gt_span_after(text, end);
    if (!gt_token_number((gt_span){text.data + prefix, end - prefix}, &length) ||
        !(prefix || gt_span_starts(rest, "_GLOBAL__N_") || gt_span_starts(rest, "_INTERNAL_")))
        return 0;
    return end + length;
}

/* Strings are numbered through the module, so their names say nothing. */
static uint64_t hash_name(gt_span name)
{
    uint64_t hash = 0;
    if (gt_span_starts(name, "$"))
        return hash;
    for (size_t i = 0; i < name.size;) {
        size_t tag = file_tag_length(gt_span_after(name, i));
        if (!tag) {
            i++;
            continue;
        }
        hash = mix_span(hash, (gt_span){name.data, i});
        name = gt_span_after(name, i + tag);
        i = 0;
    }
    return mix_span(hash, name);
}

typedef struct cubin_graph {
    graph *code; /* a node for each section, and then one for each symbol */
    gt_elf elf;
    size_t constants;    /* the section of BANK_CONSTANTS */
    uint32_t *addresses; /* the symbol in each slot of BANK_ADDRESSES */
    size_t address_count;

    /* Where variables lie that code can reach in ways that hash_code does not see. It enters every
     * fingerprint: a derived variant finds variables by name, so the same instructions must not
     * come to mean another variable. */
    uint64_t layout;
} cubin_graph;

/* A symbol's node stands for its name and, for a variable, its initial value. */
static uint64_t use_symbol(cubin_graph *cubin, size_t user, size_t index)
{
    if (index >= cubin->elf.symbol_count)
        return 0;
    gt_elf_symbol symbol = gt_elf_symbol_at(&cubin->elf, index);
    size_t home = symbol.entry.st_shndx;
    uint64_t *hash = &cubin->code->nodes[cubin->elf.section_count + index].hash;
    if (home == user)
        return 0;
    if (home != SHN_UNDEF && home < cubin->elf.section_count)
        add_edge(cubin->code, user, home);
    if (!*hash) {
        gt_span value = {0};
        gt_span_part(gt_elf_section_at(&cubin->elf, home).bytes, symbol.entry.st_value,
                     symbol.entry.st_size, &value);
        *hash = mix_span(mix(hash_name(symbol.name), symbol.entry.st_size), value);
    }
    return *hash;
}

static uint64_t hash_relocations(cubin_graph *cubin, const gt_elf_section *section)
{
    uint64_t sum = 0;
    Elf64_Rela relocation;
    for (size_t i = 0; gt_elf_relocation_at(section, i, &relocation); i++) {
        uint64_t target =
            use_symbol(cubin, section->header.sh_info, ELF64_R_SYM(relocation.r_info));
        sum += mix(mix(target, relocation.r_offset), (uint64_t)relocation.r_addend);
    }
    return sum;
}

/* Without the records that hold numbers of symbols, which move when another kernel is added. */
static uint64_t hash_attributes(gt_span records)
{
    uint64_t hash = 0;
    for (gt_cubin_attribute attribute; gt_cubin_next_attribute(&records, &attribute);) {
        if (attribute.kind != GT_ATTRIBUTE_PARAMETER_BANK &&
            attribute.kind != GT_ATTRIBUTE_EXTERNALS)
            hash = mix_span(hash, attribute.whole);
    }
    return hash;
}

/* Only the instructions say which variables a kernel reads. From sm_70 on, a constant operand has
 * its bank in bits 54 to 58 and its offset below them. An immediate operand may look like one,
 * which only makes the fingerprint cover more. */
static uint64_t hash_code(cubin_graph *cubin, size_t index, gt_span text)
{
    enum { OPCODE_MASK = 0xfff, UNIFORM_LOAD = 0x7ac };
    uint64_t hash = mix_span(cubin->layout, text), word;
    if (!cubin->constants && !cubin->address_count)
        return hash;
    for (size_t at = 0; gt_span_read(text, at, &word, sizeof word); at += INSTRUCTION_SIZE) {
        uint64_t offset = word >> ((word & OPCODE_MASK) == UNIFORM_LOAD ? 37 : 38);
        size_t slot = offset % BANK_SIZE / sizeof(uint64_t);
        if (word >> 54 == BANK_CONSTANTS && cubin->constants)
            add_edge(cubin->code, index, cubin->constants);
        if (word >> 54 == BANK_ADDRESSES && slot < cubin->address_count && cubin->addresses[slot])
            hash = mix(hash, use_symbol(cubin, index, cubin->addresses[slot]));
    }
    return hash;
}

/* No kernel refers to what these relocate, and they name every function. */
static bool is_for_debugging(gt_span name)
{
    return gt_span_starts(name, ".rela.debug_") || gt_span_starts(name, ".rel.debug_");
}

static void add_section(cubin_graph *cubin, size_t index)
{
    gt_elf_section section = gt_elf_section_at(&cubin->elf, index);
    node *nodes = cubin->code->nodes;
    size_t owner = section.header.sh_info;
    if (gt_span_starts(section.name, ".text."))
        nodes[index].hash += hash_code(cubin, index, section.bytes);
    else if (!owner || owner >= cubin->elf.section_count || is_for_debugging(section.name))
        return;
    else if (gt_span_starts(section.name, ".rel"))
        nodes[owner].hash += hash_relocations(cubin, &section);
    else if (gt_span_starts(section.name, ".nv.info."))
        nodes[owner].hash += hash_attributes(section.bytes);
    else if (gt_span_starts(section.name, ".nv.constant") ||
             gt_span_starts(section.name, ".nv.shared."))
        nodes[owner].hash += mix_span(section.header.sh_size, section.bytes);
}

static gridtune_status read_address_bank(cubin_graph *cubin, const gt_elf_section *relocations)
{
    cubin->address_count = relocations->bytes.size / sizeof(Elf64_Rel);
    cubin->addresses =
        gt_heap_array(&cubin->code->heap, cubin->address_count, sizeof *cubin->addresses);
    if (!cubin->addresses)
        return gt_no_memory();
    Elf64_Rela relocation;
    bool is_undecoded = gt_cubin_source_arch(&cubin->elf) < FIRST_DECODED_ARCH;
    for (size_t i = 0; gt_elf_relocation_at(relocations, i, &relocation); i++) {
        size_t slot = relocation.r_offset / sizeof(uint64_t);
        uint32_t symbol = ELF64_R_SYM(relocation.r_info);
        if (slot < cubin->address_count)
            cubin->addresses[slot] = symbol;
        if (is_undecoded)
            cubin->layout += mix(use_symbol(cubin, 0, symbol), slot);
    }
    return GRIDTUNE_OK;
}

/* An index may be computed, so a kernel that reads any constant is taken to read them all. A
 * generic pointer to one is only an offset from the bank's address, and cannot be recognised. */
static void read_constant_bank(cubin_graph *cubin, size_t index, gt_span bytes)
{
    cubin->constants = index;
    cubin->code->nodes[index].hash = mix_span(0, bytes);
    for (size_t i = 0; i < cubin->elf.symbol_count; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(&cubin->elf, i);
        if (symbol.entry.st_shndx == index && symbol.entry.st_size)
            cubin->layout += mix(hash_name(symbol.name), symbol.entry.st_value);
    }
}

static gridtune_status fingerprint_cubin(graph *code, gt_span bytes)
{
    cubin_graph cubin = {.code = code};
    const gt_elf *elf = &cubin.elf;
    GT_TRY(gt_cubin_open(bytes, &cubin.elf));
    code->nodes = gt_heap_array(&code->heap, elf->section_count + elf->symbol_count, sizeof(node));
    if (!code->nodes)
        return gt_no_memory();
    for (size_t i = 1; i < elf->section_count; i++) {
        gt_elf_section section = gt_elf_section_at(elf, i);
        if (!cubin.constants && gt_span_is(section.name, ".nv.constant3"))
            read_constant_bank(&cubin, i, section.bytes);
        else if (!cubin.address_count && (gt_span_is(section.name, ".rel.nv.constant4") ||
                                          gt_span_is(section.name, ".rela.nv.constant4")))
            GT_TRY(read_address_bank(&cubin, &section));
    }
    for (size_t i = 1; i < elf->section_count; i++)
        add_section(&cubin, i);
    for (size_t i = 0; i < elf->symbol_count; i++) {
        gt_elf_symbol symbol = gt_elf_symbol_at(elf, i);
        if (gt_cubin_is_kernel(&symbol) && symbol.entry.st_shndx < elf->section_count)
            GT_TRY(visit_kernel(code, symbol.name, symbol.entry.st_shndx));
    }
    return GRIDTUNE_OK;
}

/* In PTX the nodes are the functions and then the variables. Labels and parameters carry their
 * function's number or name, so a function's own names count by the order of their first use. */
static uint64_t hash_token(graph *code, const gt_ptx_module *module, size_t user,
                           const gt_ptx_token *token, uint64_t hash)
{
    const gt_ptx_name *name = token->name;
    if (!name || name->kind == GT_NAME_UNKNOWN || name->kind == GT_NAME_REGISTER)
        return mix_span(hash, token->text);
    if (name->kind == GT_NAME_FUNCTION)
        add_edge(code, user, name->index);
    else if (name->kind == GT_NAME_VARIABLE)
        add_edge(code, user, module->function_count + name->index);
    else
        return mix(hash, name->kind == GT_NAME_PARAMETER ? ~name->index : name->first_use);
    return mix(hash, hash_name(name->text));
}

static gridtune_status add_function(graph *code, const gt_ptx_module *module, size_t index)
{
    const gt_ptx_function *function = &module->functions[index];
    uint64_t hash = mix_span(mix_span(0, module->target), function->directives);
    for (size_t i = 0; i < function->parameter_count; i++)
        hash = mix(mix(hash, function->parameters[i].size), function->parameters[i].align);
    gt_heap heap = {0};
    gt_ptx_body body;
    gridtune_status status = gt_ptx_read_body(&heap, module, function, &body);
    for (size_t i = 0; status == GRIDTUNE_OK && i < body.token_count; i++)
        hash = hash_token(code, module, index, &body.tokens[i], hash);
    gt_heap_free(&heap);
    code->nodes[index].hash = hash;
    return status;
}

static void add_variable(graph *code, const gt_ptx_module *module, size_t index)
{
    size_t self = module->function_count + index;
    uint64_t hash = 0;
    for (gt_lexer lexer = gt_lexer_of(module->variables[index].text); lexer.token.size;) {
        gt_span token = gt_lexer_take(&lexer);
        bool named = gt_token_is_name(token);
        const gt_ptx_function *function = named ? gt_ptx_function_named(module, token) : NULL;
        const gt_ptx_variable *variable = named ? gt_ptx_variable_named(module, token) : NULL;
        if (function)
            add_edge(code, self, (size_t)(function - module->functions));
        if (variable)
            add_edge(code, self, module->function_count + (size_t)(variable - module->variables));
        hash = named ? mix(hash, hash_name(token)) : mix_span(hash, token);
    }
    code->nodes[self].hash = hash;
}

static gridtune_status fingerprint_ptx(graph *code, gt_span text, gt_span options)
{
    gt_ptx_module module;
    GT_TRY(gt_ptx_read(&code->heap, text, &module));
    code->nodes =
        gt_heap_array(&code->heap, module.function_count + module.variable_count, sizeof(node));
    if (!code->nodes)
        return gt_no_memory();
    for (size_t i = 0; i < module.variable_count; i++)
        add_variable(code, &module, i);
    for (size_t i = 0; i < module.function_count; i++) {
        GT_TRY(add_function(code, &module, i));
        code->nodes[i].hash = mix_span(code->nodes[i].hash, options);
    }
    for (size_t i = 0; i < module.function_count; i++) {
        if (module.functions[i].kernel && module.functions[i].body.data)
            GT_TRY(visit_kernel(code, module.functions[i].name, i));
    }
    return GRIDTUNE_OK;
}

static gridtune_status visit_entry(gt_span image, gt_image_entry entry,
                                   gt_fingerprint_visitor *visit, void *user)
{
    graph code = {.visit = visit, .user = user};
    gt_span contents;
    gridtune_status status = gt_unpack_preferring_cubin(&code.heap, image, &entry, &contents);
    if (status == GRIDTUNE_OK)
        status = entry.ptx ? fingerprint_ptx(&code, contents, entry.options)
                           : fingerprint_cubin(&code, contents);
    free(code.edges);
    gt_heap_free(&code.heap);
    return status;
}

gridtune_status gt_fingerprint_image(gt_span image, int arch, gt_fingerprint_visitor *visit,
                                     void *user)
{
    gt_image_entry entry;
    if (arch)
        return gt_image_running(image, arch, &entry) ? visit_entry(image, entry, visit, user)
                                                     : GRIDTUNE_OK;
    for (gt_image_cursor cursor = {0}; gt_image_next(image, &cursor, &entry);)
        GT_TRY(visit_entry(image, entry, visit, user));
    return GRIDTUNE_OK;
}
