/* 64-bit ELF files, for hosts and GPUs alike. Any bytes are safe to read. */
#ifndef GT_BINARY_ELF_FILE_H
#define GT_BINARY_ELF_FILE_H

#include "base/span.h"

#include <elf.h>

typedef struct gt_elf {
    gt_span file;
    Elf64_Ehdr header;
    size_t section_count;
    gt_span section_names;
    gt_span symbols, symbol_names; /* .symtab, or .dynsym in a stripped file */
    size_t symbol_count;
} gt_elf;

typedef struct gt_elf_section {
    Elf64_Shdr header;
    gt_span name;
    gt_span bytes; /* empty if the file does not hold them */
} gt_elf_section;

typedef struct gt_elf_symbol {
    Elf64_Sym entry;
    gt_span name;
} gt_elf_symbol;

/* False unless this is such a file, with its whole table of sections. */
bool gt_elf_open(gt_span file, gt_elf *elf);

/* All zero for one that does not exist. */
gt_elf_section gt_elf_section_at(const gt_elf *elf, size_t index);
gt_elf_section gt_elf_section_named(const gt_elf *elf, const char *name);
gt_elf_symbol gt_elf_symbol_at(const gt_elf *elf, size_t index);

bool gt_elf_has_relocations(const gt_elf_section *section);

/* Of such a section, with or without addends. False past the last. */
bool gt_elf_relocation_at(const gt_elf_section *section, size_t index, Elf64_Rela *relocation);

/* A regular file, mapped read-only. On failure errno says why. */
bool gt_map_file(const char *path, gt_span *file);
void gt_unmap_file(gt_span file);

#endif
