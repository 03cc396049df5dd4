#include "binary/cubin.h"

enum { SYMBOL_MANAGED = 0x04, SYMBOL_KERNEL = 0x10, FORMAT_SIZED = 4, FIRST_ABI_WITH_NOTES = 8 };

gridtune_status gt_cubin_open(gt_span bytes, gt_elf *cubin)
{
    if (!gt_elf_open(bytes, cubin) || cubin->header.e_machine != EM_CUDA)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "its cubin is damaged");
    return GRIDTUNE_OK;
}

int gt_cubin_source_arch(const gt_elf *cubin)
{
    if (cubin->header.e_ident[EI_ABIVERSION] < FIRST_ABI_WITH_NOTES)
        return (int)(cubin->header.e_flags >> 16 & 0xff);
    struct {
        Elf64_Nhdr header;
        char vendor[sizeof "NVIDIA Corp"];
        uint16_t version, arch;
    } note;
    gt_span bytes = gt_elf_section_named(cubin, ".note.nv.cuinfo").bytes;
    if (!bytes.size)
        bytes = gt_elf_section_named(cubin, ".note.nv.cuver").bytes;
    return gt_span_read(bytes, 0, &note, sizeof note) ? note.arch : 0;
}

int gt_cubin_target_arch(const gt_elf *cubin)
{
    unsigned shift = cubin->header.e_ident[EI_ABIVERSION] < FIRST_ABI_WITH_NOTES ? 0 : 8;
    return (int)(cubin->header.e_flags >> shift & 0xff);
}

gridtune_status gt_unpack_preferring_cubin(gt_heap *heap, gt_span image, gt_image_entry *entry,
                                           gt_span *contents)
{
    gt_image_entry other;
    gt_elf cubin;
    for (gt_image_cursor cursor = {0}; entry->ptx && gt_image_next(image, &cursor, &other);) {
        if (other.ptx || other.arch != entry->arch || other.suffix[0] != entry->suffix[0])
            continue;
        GT_TRY(gt_image_unpack(heap, &other, contents));
        if (!gt_elf_open(*contents, &cubin) || gt_cubin_source_arch(&cubin) != entry->arch)
            break;
        *entry = other;
        return GRIDTUNE_OK;
    }
    return gt_image_unpack(heap, entry, contents);
}

bool gt_cubin_is_routine(const gt_elf_symbol *symbol)
{
    static const char prefix[] = "__cuda_";
    gt_span name = symbol->name;
    /* In a whole program it is "$kernel$routine". */
    const char *start = name.size ? memrchr(name.data, '$', name.size) : NULL;
    return ELF64_ST_TYPE(symbol->entry.st_info) == STT_FUNC && !gt_cubin_is_kernel(symbol) &&
           gt_span_starts(gt_span_after(name, start ? (size_t)(start + 1 - name.data) : 0), prefix);
}

bool gt_cubin_is_kernel(const gt_elf_symbol *symbol)
{
    return ELF64_ST_TYPE(symbol->entry.st_info) == STT_FUNC &&
           symbol->entry.st_other & SYMBOL_KERNEL && symbol->entry.st_shndx != SHN_UNDEF;
}

bool gt_cubin_is_managed(const gt_elf_symbol *symbol)
{
    return symbol->entry.st_other & SYMBOL_MANAGED;
}

bool gt_cubin_next_attribute(gt_span *records, gt_cubin_attribute *attribute)
{
    struct {
        uint8_t format, kind;
        uint16_t size;
    } head;
    if (!gt_span_read(*records, 0, &head, sizeof head) ||
        !gt_span_part(*records, sizeof head, head.format == FORMAT_SIZED ? head.size : 0,
                      &attribute->value))
        return false;
    attribute->kind = head.kind;
    attribute->whole = (gt_span){records->data, sizeof head + attribute->value.size};
    records->data += attribute->whole.size;
    records->size -= attribute->whole.size;
    return true;
}

bool gt_cubin_read_parameter(const gt_cubin_attribute *attribute, gt_cubin_parameter *parameter)
{
    struct {
        uint32_t unused;
        uint16_t ordinal, offset;
        uint32_t size;
    } record;
    bool is_large = attribute->kind == GT_ATTRIBUTE_LARGE_PARAMETER;
    *parameter = (gt_cubin_parameter){.ordinal = SIZE_MAX};
    if (gt_span_read(attribute->value, 0, &record, sizeof record))
        *parameter = (gt_cubin_parameter){record.ordinal, record.offset,
                                          is_large ? record.size & 0xffff : record.size >> 18};
    return is_large || attribute->kind == GT_ATTRIBUTE_PARAMETER;
}

unsigned gt_cubin_registers(const gt_elf *cubin, const char *symbol)
{
    struct {
        uint32_t symbol, registers;
    } record;
    gt_span records = gt_elf_section_named(cubin, ".nv.info").bytes;
    for (gt_cubin_attribute attribute; gt_cubin_next_attribute(&records, &attribute);)
        if (attribute.kind == GT_ATTRIBUTE_REGISTERS &&
            gt_span_read(attribute.value, 0, &record, sizeof record) &&
            gt_span_is(gt_elf_symbol_at(cubin, record.symbol).name, symbol))
            return record.registers;
    return 0;
}
