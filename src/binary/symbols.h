/* A cubin's functions and variables by name, and how a function compares with one of another cubin.
 * Any bytes are safe to read. */
#ifndef GT_BINARY_SYMBOLS_H
#define GT_BINARY_SYMBOLS_H

#include "base/error.h"
#include "binary/elf_file.h"

/* What follows this in a name was added to keep two files' private names apart. */
#define GT_FILE_SUFFIX "$file"

typedef struct gt_cubin_symbols {
    gt_elf elf;
    gt_elf_symbol *sorted;
    size_t count;
    struct gt_sections_of_code *companions; /* for each section */
    gt_span *addresses; /* the name in each slot of the bank that holds variables' addresses */
    size_t address_count;
    uint64_t layout; /* of the __constant__ variables, unless a linker is still to place them */
} gt_cubin_symbols;

gridtune_status gt_symbols_read(gt_heap *heap, const gt_elf *cubin, gt_cubin_symbols *symbols);

/* NULL if there is none. A linked cubin may have several of a name: `count` may be NULL. */
const gt_elf_symbol *gt_symbol_named(const gt_cubin_symbols *symbols, gt_span name, size_t *count);

/* NULL unless the cubin has the code of such a function. */
const gt_elf_symbol *gt_function_named(const gt_cubin_symbols *symbols, gt_span name);

/* Whether a linker could have made the function of `linked` from that of `object`: they differ only
 * in what is relocated, and what both relocate has the same name. */
gridtune_status gt_could_link(const gt_cubin_symbols *object, const gt_cubin_symbols *linked,
                              gt_span name, bool *could);

/* A hash of the function's instructions, of what each refers to, and of its figures. Unlike a
 * fingerprint it leaves out where a module has put its variables' addresses, and is never stored.
 */
uint64_t gt_function_digest(const gt_cubin_symbols *symbols, const gt_elf_symbol *function);

/* What a launch relies on. */
typedef struct gt_figures {
    uint64_t parameters, bounds; /* hashes; the bounds are those of its block and its cluster */
    uint64_t max_threads;        /* or 0 */
    uint64_t shared_bytes;
} gt_figures;

gt_figures gt_function_figures(const gt_cubin_symbols *symbols, const gt_elf_symbol *function);

/* What a parameter adds to that hash. */
uint64_t gt_parameter_hash(size_t offset, size_t size);

#endif
