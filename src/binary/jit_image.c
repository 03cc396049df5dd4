#include "binary/jit_image.h"

#include "base/hash.h"
#include "binary/fingerprint.h"

enum { FIRST_ABI_WITH_NOTES = 8 };

bool gt_bare_cubin_open(gt_span image, gt_elf *cubin)
{
    return gt_elf_open(image, cubin) && cubin->header.e_machine == EM_CUDA &&
           cubin->header.e_type == ET_EXEC;
}

static int arch_of(const gt_elf *cubin)
{
    bool has_notes = cubin->header.e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_NOTES;
    return (int)(cubin->header.e_flags >> (has_notes ? 8 : 0) & 0xff);
}

static gridtune_status add_kernel(gt_span symbol, uint64_t fingerprint, void *key)
{
    *(uint64_t *)key += gt_hash(symbol.data, symbol.size, fingerprint);
    return GRIDTUNE_OK;
}

uint64_t gt_bare_cubin_key(const gt_elf *cubin)
{
    uint64_t key = 0;
    if (gt_fingerprint_image(cubin->file, 0, add_kernel, &key) != GRIDTUNE_OK || !key)
        return 0;
    return gt_hash(&cubin->header.e_flags, sizeof cubin->header.e_flags, key);
}

/* Each of its lines ends in a NUL. */
const char *gt_bare_cubin_ptx(gt_heap *heap, const gt_elf *cubin)
{
    gt_span lines = gt_elf_section_named(cubin, ".nv_debug_ptx_txt").bytes;
    char *ptx = lines.size ? gt_span_string(heap, lines) : NULL;
    for (size_t i = 0; ptx && i < lines.size; i++)
        if (!ptx[i])
            ptx[i] = '\n';
    return ptx;
}

/* A fatbin's options leave out what its entry says, and what does not shape the code. */
static const char *without_target(gt_heap *heap, char *options)
{
    const char *kept = "";
    for (const char *word; kept && (word = strtok_r(options, " ", &options));) {
        if (strcmp(word, "-arch") == 0 || strcmp(word, "-m") == 0)
            strtok_r(options, " ", &options);
        else if (strcmp(word, "-v") != 0 && strcmp(word, "-lineinfo") != 0)
            kept = gt_heap_format(heap, "%s%s%s", kept, *kept ? " " : "", word);
    }
    return kept;
}

/* NULL unless ptxas made it alone, and is new enough to leave a note. */
static const char *recorded_options(gt_heap *heap, const gt_elf *cubin)
{
    struct {
        Elf64_Nhdr header;
        char vendor[sizeof "NVIDIA Corp"];
        uint32_t version, file_at, tool_at, release_at, build_at, options_at;
    } note;
    gt_span bytes = gt_elf_section_named(cubin, ".note.nv.tkinfo").bytes;
    if (!gt_span_read(bytes, 0, &note, sizeof note) ||
        sizeof note.header + sizeof note.vendor + note.header.n_descsz != bytes.size)
        return NULL;
    gt_span strings = gt_span_after(bytes, sizeof note);
    char *options = gt_span_starts(gt_span_after(strings, note.tool_at), "ptxas")
                        ? gt_span_string(heap, gt_span_after(strings, note.options_at))
                        : NULL;
    return options ? without_target(heap, options) : NULL;
}

gt_span gt_bare_cubin_join(gt_heap *heap, const gt_elf *cubin, const char *ptx, const char *options)
{
    const char *recorded = recorded_options(heap, cubin);
    return gt_image_with_ptx(heap, cubin->file, arch_of(cubin), ptx, recorded ? recorded : options);
}
