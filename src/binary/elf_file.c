#include "binary/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static gt_span string_at(gt_span table, size_t offset)
{
    if (offset >= table.size)
        return gt_span_of("");
    return (gt_span){table.data + offset, strnlen(table.data + offset, table.size - offset)};
}

gt_elf_section gt_elf_section_at(const gt_elf *elf, size_t index)
{
    gt_elf_section section = {0};
    Elf64_Shdr *header = &section.header;
    if (index >= elf->section_count ||
        !gt_span_read(elf->file, elf->header.e_shoff + index * sizeof *header, header,
                      sizeof *header))
        return section;
    section.name = string_at(elf->section_names, header->sh_name);
    if (header->sh_type != SHT_NOBITS)
        gt_span_part(elf->file, header->sh_offset, header->sh_size, &section.bytes);
    return section;
}

gt_elf_section gt_elf_section_named(const gt_elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        gt_elf_section section = gt_elf_section_at(elf, i);
        if (gt_span_is(section.name, name))
            return section;
    }
    return (gt_elf_section){0};
}

gt_elf_symbol gt_elf_symbol_at(const gt_elf *elf, size_t index)
{
    gt_elf_symbol symbol = {0};
    if (gt_span_read(elf->symbols, index * sizeof symbol.entry, &symbol.entry, sizeof symbol.entry))
        symbol.name = string_at(elf->symbol_names, symbol.entry.st_name);
    return symbol;
}

bool gt_elf_has_relocations(const gt_elf_section *section)
{
    return section->header.sh_type == SHT_REL || section->header.sh_type == SHT_RELA;
}

bool gt_elf_relocation_at(const gt_elf_section *section, size_t index, Elf64_Rela *relocation)
{
    size_t size = section->header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    *relocation = (Elf64_Rela){0};
    return gt_span_read(section->bytes, index * size, relocation, size);
}

bool gt_elf_open(gt_span file, gt_elf *elf)
{
    *elf = (gt_elf){.file = file, .section_count = 1};
    const Elf64_Ehdr *header = &elf->header;
    if (!gt_span_starts(file, ELFMAG) || !gt_span_read(file, 0, &elf->header, sizeof *header) ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_shoff > file.size)
        return false;

    /* Numbers that are too large for the header are kept in the first section. */
    Elf64_Shdr first = gt_elf_section_at(elf, 0).header;
    size_t names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    elf->section_count = header->e_shnum ? header->e_shnum : first.sh_size;
    if (elf->section_count > (file.size - header->e_shoff) / sizeof first)
        return false;
    elf->section_names = gt_elf_section_at(elf, names).bytes;

    gt_elf_section symbols = gt_elf_section_named(elf, ".symtab");
    if (!symbols.bytes.size)
        symbols = gt_elf_section_named(elf, ".dynsym");
    elf->symbols = symbols.bytes;
    elf->symbol_count = symbols.bytes.size / sizeof(Elf64_Sym);
    elf->symbol_names = gt_elf_section_at(elf, symbols.header.sh_link).bytes;
    return true;
}

static bool map_descriptor(int descriptor, gt_span *file)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return false;
    }
    size_t size = (size_t)status.st_size;
    const char *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    if (data == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return false;
    *file = (gt_span){data, size};
    return true;
}

bool gt_map_file(const char *path, gt_span *file)
{
    *file = (gt_span){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool mapped = map_descriptor(descriptor, file);
    close(descriptor);
    return mapped;
}

void gt_unmap_file(gt_span file)
{
    if (file.size)
        munmap((void *)file.data, file.size);
}
