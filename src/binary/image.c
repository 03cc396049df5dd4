/* NVIDIA does not document fatbins. The layout here is what CUDA 12 and 13 write. */
#include "binary/image.h"

#include "binary/elf_file.h"

#include <ar.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

/* No driver runs LTO's intermediate code. `nvcc --concat` compresses several entries as one. */
enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8, KIND_BUNDLE = 0x100 };
enum { ENTRY_VERSION = 0x101, FLAGS_OF_LINUX = 0x11 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_ONE_ARCH = 0x100000, FLAG_FAMILY = 0x200000 };
enum { MAX_UNPACKED = 1 << 30, MAX_COMPRESSION = 1 << 15, MAX_ARCH = 9999 };

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} fatbin_header;

typedef struct entry_header {
    uint16_t kind, version;
    uint32_t header_size; /* in a bundle: where it lies in what that unpacks to */
    uint64_t size;
    uint32_t compressed_size;
    uint32_t options_at; /* where the options' offset and size are */
    uint32_t code_version, arch, name_offset, name_size;
    uint64_t flags, reserved, unpacked_size;
} entry_header;

static bool fatbin_at(gt_span bytes, size_t offset, gt_span *fatbin)
{
    fatbin_header header;
    return gt_span_read(bytes, offset, &header, sizeof header) &&
           memcmp(&header.magic, FATBIN_MAGIC, 4) == 0 && header.header_size == sizeof header &&
           header.size <= bytes.size &&
           gt_span_part(bytes, offset, sizeof header + header.size, fatbin);
}

gridtune_status gt_section_images(gt_span section, gt_image_visitor *visit, void *user)
{
    for (size_t at = 0; at < section.size;) {
        gt_span fatbin;
        if (!section.data[at]) {
            at++;
            continue;
        }
        if (!fatbin_at(section, at, &fatbin))
            return gt_fail(GRIDTUNE_ERROR_INVALID, "its device code is damaged or cut short");
        GT_TRY(visit(fatbin, user));
        at += fatbin.size;
    }
    return GRIDTUNE_OK;
}

/* Its entries must fill it, which chance bytes would not. */
static bool is_whole_fatbin(gt_span fatbin)
{
    entry_header header;
    gt_span entry;
    size_t at = sizeof(fatbin_header);
    while (gt_span_read(fatbin, at, &header, sizeof header) &&
           header.header_size >= sizeof header && header.size <= fatbin.size &&
           gt_span_part(fatbin, at, header.header_size + header.size, &entry))
        at += entry.size;
    return at == fatbin.size && at > sizeof(fatbin_header);
}

gridtune_status gt_scattered_images(gt_span data, gt_image_visitor *visit, void *user)
{
    for (const char *start; data.size && (start = memchr(data.data, FATBIN_MAGIC[3], data.size));) {
        size_t end = (size_t)(start - data.data) + 1;
        gt_span fatbin;
        if (end >= 4 && fatbin_at(data, end - 4, &fatbin) && is_whole_fatbin(fatbin)) {
            GT_TRY(visit(fatbin, user));
            end += fatbin.size - 4;
        }
        data = gt_span_after(data, end);
    }
    return GRIDTUNE_OK;
}

typedef gridtune_status elf_reader(gt_span file, gt_image_visitor *visit, void *user);

static gridtune_status elf_objects(gt_span file, gt_image_visitor *visit, void *user)
{
    gt_elf elf;
    if (!gt_elf_open(file, &elf))
        return GRIDTUNE_OK;
    return gt_section_images(gt_elf_section_named(&elf, GT_OBJECTS_SECTION).bytes, visit, user);
}

/* A program that loads code through the driver may keep it in any array. */
static bool may_hide_images(const gt_elf_section *section)
{
    return section->header.sh_type == SHT_PROGBITS &&
           (section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
           !gt_span_is(section->name, GT_IMAGES_SECTION) &&
           !gt_span_is(section->name, GT_OBJECTS_SECTION) &&
           !gt_span_starts(section->name, ".eh_frame");
}

static gridtune_status elf_images(gt_span file, gt_image_visitor *visit, void *user)
{
    gt_elf elf;
    if (!gt_elf_open(file, &elf))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "it is damaged, or is not a 64-bit ELF file");
    if (elf.header.e_machine == EM_CUDA)
        return visit(file, user);
    /* Relocatable code is what there is until the device link has made the code that runs. */
    gt_span images = gt_elf_section_named(&elf, GT_IMAGES_SECTION).bytes;
    GT_TRY(images.size ? gt_section_images(images, visit, user) : elf_objects(file, visit, user));
    for (size_t i = 0; i < elf.section_count; i++) {
        gt_elf_section section = gt_elf_section_at(&elf, i);
        if (may_hide_images(&section))
            GT_TRY(gt_scattered_images(section.bytes, visit, user));
    }
    return GRIDTUNE_OK;
}

static gridtune_status read_members(gt_span file, elf_reader *read, gt_image_visitor *visit,
                                    void *user)
{
    struct ar_hdr header;
    for (size_t at = SARMAG; gt_span_read(file, at, &header, sizeof header);) {
        gt_span member;
        header.ar_fmag[0] = '\0'; /* it follows the size */
        const char *size = (const char *)&header + offsetof(struct ar_hdr, ar_size);
        if (!gt_span_part(file, at + sizeof header, strtoull(size, NULL, 10), &member))
            return gt_fail(GRIDTUNE_ERROR_INVALID, "the archive is cut short");
        if (gt_span_starts(member, ELFMAG))
            GT_TRY(read(member, visit, user));
        at += sizeof header + member.size + member.size % 2;
    }
    return GRIDTUNE_OK;
}

gridtune_status gt_file_images(gt_span file, gt_image_visitor *visit, void *user)
{
    if (gt_span_starts(file, ARMAG))
        return read_members(file, elf_images, visit, user);
    if (gt_span_starts(file, ELFMAG))
        return elf_images(file, visit, user);
    if (gt_span_starts(file, FATBIN_MAGIC))
        return gt_section_images(file, visit, user);
    return visit(file, user);
}

gridtune_status gt_file_objects(gt_span file, gt_image_visitor *visit, void *user)
{
    return gt_span_starts(file, ARMAG) ? read_members(file, elf_objects, visit, user)
                                       : elf_objects(file, visit, user);
}

/* A cubin ends with one of its two tables. */
static size_t cubin_size(const char *cubin)
{
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    size_t sections = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    size_t segments = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    return sections > segments ? sections : segments;
}

bool gt_image_next_wrapper(gt_span *wrappers, gt_image_wrapper *wrapper)
{
    while (wrappers->size && !gt_span_starts(*wrappers, WRAPPER_MAGIC))
        *wrappers = gt_span_after(*wrappers, sizeof(void *));
    if (!gt_span_read(*wrappers, 0, wrapper, sizeof *wrapper))
        return false;
    *wrappers = gt_span_after(*wrappers, sizeof *wrapper);
    return true;
}

gt_span gt_image_at(const void *pointer)
{
    const char *image = pointer;
    if (strncmp(image, WRAPPER_MAGIC, 4) == 0)
        image = ((const gt_image_wrapper *)pointer)->fatbin;
    if (strncmp(image, ELFMAG, 4) == 0)
        return (gt_span){image, cubin_size(image)};
    if (strncmp(image, FATBIN_MAGIC, 4) != 0)
        return gt_span_of(image);
    fatbin_header header;
    memcpy(&header, image, sizeof header);
    return (gt_span){image, header.header_size + header.size};
}

bool gt_image_is_fatbin(gt_span image)
{
    return gt_span_starts(image, FATBIN_MAGIC);
}

gt_span gt_image_objects(gt_span image)
{
    gt_span fatbin;
    gt_span rest = gt_span_after(image, fatbin_at(image, 0, &fatbin) ? fatbin.size : image.size);
    return gt_image_is_fatbin(rest) ? rest : (gt_span){0};
}

static size_t padded(size_t size)
{
    return (size + 7) / 8 * 8;
}

/* The entry repeats the PTX's own version and target. */
static void describe_ptx(const char *ptx, entry_header *header)
{
    const char *version = strstr(ptx, ".version "), *target = strstr(ptx, ".target sm_");
    char *end;
    if (!version || !target)
        return;
    header->code_version = (uint32_t)strtoul(version + strlen(".version "), &end, 10) << 16;
    header->code_version |= (uint32_t)strtoul(end + (*end == '.'), NULL, 10);
    header->arch = (uint32_t)strtoul(target + strlen(".target sm_"), &end, 10);
    header->flags |= *end == 'a' ? FLAG_ONE_ARCH : *end == 'f' ? FLAG_FAMILY : 0;
}

gt_span gt_image_with_ptx(gt_heap *heap, gt_span cubin, int arch, const char *ptx,
                          const char *options)
{
    struct {
        fatbin_header fatbin;
        entry_header entry;
        uint32_t options_at, options_size;
    } head = {.fatbin = {.version = 1, .header_size = sizeof head.fatbin},
              .entry = {KIND_PTX, ENTRY_VERSION, .size = padded(strlen(ptx) + 1),
                        .options_at = sizeof head.entry, .flags = FLAGS_OF_LINUX},
              .options_at = sizeof head - sizeof head.fatbin,
              .options_size = (uint32_t)strlen(options)};
    memcpy(&head.fatbin.magic, FATBIN_MAGIC, sizeof head.fatbin.magic);
    describe_ptx(ptx, &head.entry);
    head.entry.header_size = head.options_at + (uint32_t)padded(head.options_size + 1);
    entry_header second = {.kind = KIND_CUBIN,
                           .version = ENTRY_VERSION,
                           .header_size = sizeof second,
                           .size = padded(cubin.size),
                           .arch = (uint32_t)arch,
                           .flags = head.entry.flags};
    size_t second_at = sizeof head.fatbin + head.entry.header_size + head.entry.size;
    size_t size = second_at + (cubin.size ? sizeof second + second.size : 0);
    head.fatbin.size = size - sizeof head.fatbin;
    char *image = gt_heap_array(heap, size, 1);
    if (!image)
        return (gt_span){0};
    stpcpy(mempcpy(image, &head, sizeof head), options);
    stpcpy(image + sizeof head.fatbin + head.entry.header_size, ptx);
    if (cubin.size)
        memcpy(mempcpy(image + second_at, &second, sizeof second), cubin.data, cubin.size);
    return (gt_span){image, size};
}

gt_span gt_image_of_ptx(gt_heap *heap, const char *ptx, const char *options)
{
    return options[strspn(options, " ")] ? gt_image_with_ptx(heap, (gt_span){0}, 0, ptx, options)
                                         : (gt_span){ptx, strlen(ptx) + 1};
}

/* Returns the size of the header with all that it refers to. */
static size_t describe_entry(const entry_header *header, gt_span head, gt_image_entry *entry)
{
    uint32_t place[2] = {0, 0};
    entry->ptx = header->kind == KIND_PTX;
    entry->is_unknown = (!entry->ptx && header->kind != KIND_CUBIN) || header->arch > MAX_ARCH;
    entry->arch = header->arch > MAX_ARCH ? 0 : (int)header->arch;
    if (header->flags & (FLAG_ONE_ARCH | FLAG_FAMILY))
        entry->suffix[0] = header->flags & FLAG_ONE_ARCH ? 'a' : 'f';
    if (header->options_at && gt_span_read(head, header->options_at, place, sizeof place) &&
        entry->ptx)
        gt_span_part(head, place[0], place[1], &entry->options);
    size_t size = (size_t)place[0] + place[1],
           name_end = (size_t)header->name_offset + header->name_size;
    size = (name_end > size ? name_end : size) + 1; /* for a NUL */
    return size > sizeof *header ? padded(size) : sizeof *header;
}

/* A bundle's header ends with those of its entries. Returns where the next of them lies, or 0. If
 * they are not as expected, the entry stays unknown. */
static size_t describe_bundled(gt_span head, size_t at, gt_image_entry *entry)
{
    entry_header header;
    at = at ? at : sizeof header + 2 * sizeof(uint32_t);
    if (!gt_span_read(head, at, &header, sizeof header) || header.flags & (FLAG_LZ4 | FLAG_ZSTD) ||
        !header.size)
        return 0;
    entry->offset = header.header_size;
    entry->size = header.size;
    at += describe_entry(&header, gt_span_after(head, at), entry);
    entry->is_unknown |= at > head.size;
    return at < head.size ? at : 0;
}

bool gt_image_next(gt_span image, gt_image_cursor *cursor, gt_image_entry *entry)
{
    *entry = (gt_image_entry){.options = gt_span_of(""), .stored = image};
    if (!gt_span_starts(image, FATBIN_MAGIC)) {
        entry->ptx = !gt_span_starts(image, ELFMAG);
        return cursor->at++ == 0;
    }
    entry_header header;
    gt_span head;
    image.size -= gt_image_objects(image).size;
    do {
        size_t at = sizeof(fatbin_header) + cursor->at;
        if (!gt_span_read(image, at, &header, sizeof header) ||
            header.header_size < sizeof header ||
            !gt_span_part(image, at, header.header_size, &head) ||
            !gt_span_part(image, at + head.size, header.size, &entry->stored))
            return false;
        describe_entry(&header, head, entry);
        if (header.kind == KIND_BUNDLE)
            cursor->in_bundle = describe_bundled(head, cursor->in_bundle, entry);
        cursor->at += cursor->in_bundle ? 0 : head.size + header.size;
    } while (header.kind == KIND_LTO);
    entry->flags = header.flags;
    entry->unpacked_size = header.unpacked_size;
    if (header.flags & (FLAG_LZ4 | FLAG_ZSTD))
        gt_span_part(entry->stored, 0, header.compressed_size, &entry->stored);
    return true;
}

static bool runs_on(const gt_image_entry *entry, int arch)
{
    if (!entry->arch)
        return true;
    if (entry->suffix[0] == 'a')
        return entry->arch == arch;
    bool portable = entry->is_unknown || (entry->ptx && !entry->suffix[0]);
    return entry->arch <= arch && (portable || entry->arch / 10 == arch / 10);
}

/* The driver prefers a cubin, then the newest architecture, then the most specific. An entry of an
 * unknown kind is taken to run unless there is a cubin for an architecture that is as new. */
static int preference(const gt_image_entry *entry)
{
    if (entry->is_unknown)
        return (MAX_ARCH + 1 + (entry->arch ? entry->arch : MAX_ARCH)) * 3 - 1;
    int specific = entry->suffix[0] == 'a' ? 2 : entry->suffix[0] == 'f';
    return (!entry->ptx * (MAX_ARCH + 1) + entry->arch) * 3 + specific;
}

bool gt_image_running(gt_span image, int arch, gt_image_entry *entry)
{
    const char *force = getenv("CUDA_FORCE_PTX_JIT");
    bool only_ptx = force && strcmp(force, "1") == 0, found = false;
    gt_image_entry next;
    for (gt_image_cursor cursor = {0}; gt_image_next(image, &cursor, &next);) {
        if (!runs_on(&next, arch) || (only_ptx && !next.ptx))
            continue;
        if (!found || preference(&next) > preference(entry))
            *entry = next;
        found = true;
    }
    return found;
}

static int distance(const gt_image_entry *entry, int arch, const char *suffix)
{
    int steps = entry->arch <= arch ? arch - entry->arch : entry->arch;
    return 2 * steps + (entry->suffix[0] != suffix[0]);
}

bool gt_image_nearest_ptx(gt_span image, int arch, const char *suffix, gt_image_entry *entry)
{
    bool found = false;
    gt_image_entry next;
    for (gt_image_cursor cursor = {0}; gt_image_next(image, &cursor, &next);) {
        if (!next.ptx || next.is_unknown)
            continue;
        if (!found || distance(&next, arch, suffix) < distance(entry, arch, suffix))
            *entry = next;
        found = true;
    }
    return found;
}

bool gt_image_has_lto(gt_span image)
{
    entry_header header;
    for (size_t at = sizeof(fatbin_header);
         gt_image_is_fatbin(image) && gt_span_read(image, at, &header, sizeof header) &&
         header.header_size >= sizeof header && header.size <= image.size;
         at += header.header_size + header.size)
        if (header.kind == KIND_LTO)
            return true;
    return false;
}

/* The decompressors are loaded when first needed, so that programs need not link them. */
static size_t (*zstd_decompress)(void *to, size_t capacity, const void *from, size_t size);
static int (*lz4_decompress)(const char *from, char *to, int size, int capacity);

static void *load_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    return handle ? dlsym(handle, name) : NULL;
}

static void load_zstd(void)
{
    *(void **)&zstd_decompress = load_function("libzstd.so.1", "ZSTD_decompress");
}

static void load_lz4(void)
{
    *(void **)&lz4_decompress = load_function("liblz4.so.1", "LZ4_decompress_safe");
}

static gridtune_status decompress(gt_heap *heap, const gt_image_entry *entry, gt_span *contents)
{
    static pthread_once_t zstd_once = PTHREAD_ONCE_INIT, lz4_once = PTHREAD_ONCE_INIT;
    gt_span stored = entry->stored;
    size_t size = entry->unpacked_size;
    bool zstd = entry->flags & FLAG_ZSTD;
    if (size > MAX_UNPACKED || stored.size > MAX_UNPACKED || size / MAX_COMPRESSION > stored.size)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "its compressed code is damaged, or over 1 GiB");

    pthread_once(zstd ? &zstd_once : &lz4_once, zstd ? load_zstd : load_lz4);
    if (zstd ? !zstd_decompress : !lz4_decompress)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "its code is compressed, and %s is not installed",
                       zstd ? "libzstd.so.1" : "liblz4.so.1");
    char *bytes = gt_heap_array(heap, size, 1);
    if (!bytes)
        return gt_no_memory();
    size_t written = zstd ? zstd_decompress(bytes, size, stored.data, stored.size)
                          : (size_t)lz4_decompress(stored.data, bytes, (int)stored.size, (int)size);
    if (written != size)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "its compressed code is damaged");
    *contents = (gt_span){bytes, size};
    return GRIDTUNE_OK;
}

static gt_decompressor *decompressor = decompress;

void gt_image_use_decompressor(gt_decompressor *elsewhere)
{
    decompressor = elsewhere;
}

gridtune_status gt_image_unpack(gt_heap *heap, const gt_image_entry *entry, gt_span *contents)
{
    if (entry->is_unknown)
        return gt_fail(GRIDTUNE_ERROR_INVALID,
                       "its device code is of a kind that this gridtune does not know");
    *contents = entry->stored;
    if (entry->flags & (FLAG_ZSTD | FLAG_LZ4))
        GT_TRY(decompressor(heap, entry, contents));
    if (entry->size && !gt_span_part(*contents, entry->offset, entry->size, contents))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "its compressed code is damaged");
    return GRIDTUNE_OK;
}
