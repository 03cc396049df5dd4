#include "capture/file.h"

#include "base/hash.h"
#include "store/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name of the first part. Its size needs no padding. */
static const char signature[24] = "gridtune capture 2";

/* Its contents, which a stamp follows. There are two hashes, so that the facts can change without
 * another pass over the memory. */
typedef struct heading {
    gt_launch_facts facts;
    uint64_t hash_of_rest;  /* of the file after this struct; 0 until it is sealed */
    uint64_t hash_of_start; /* of the file before this member */
} heading;

enum { HEADING_AT = sizeof(gt_part) + sizeof signature, REST_AT = HEADING_AT + sizeof(heading) };

/* Its first part has only the facts. */
static const char first_signature[] = "gridtune capture 1";

enum { ADDRESS_BITS = 57, MAX_ARGUMENT_BYTES = 32768, MAX_THREADS = 1024 };

static gridtune_status cannot(const char *action, const char *path)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "cannot %s '%s': %s", action, path, strerror(errno));
}

gridtune_status gt_capture_file_create(gt_capture *capture, const char *path,
                                       const gt_launch_facts *facts, const char *symbol,
                                       gt_span image, gt_span objects)
{
    *capture = (gt_capture){.file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    if (capture->file < 0)
        return cannot("create", path);
    void *contents;
    gt_stamp stamp = gt_stamp_of_loaded(image.data);
    gt_part first = {.kind = GT_PART_LAUNCH, .bytes = sizeof(heading) + strlen(stamp.text) + 1};
    GT_TRY(gt_capture_add(capture, &first, signature, &contents));
    *(heading *)contents = (heading){.facts = *facts};
    stpcpy((char *)contents + sizeof(heading), stamp.text);
    GT_TRY(gt_capture_add(capture,
                          &(gt_part){.kind = GT_PART_IMAGE, .bytes = image.size + objects.size},
                          symbol, &contents));
    if (objects.size)
        memcpy((char *)contents + image.size, objects.data, objects.size);
    memcpy(contents, image.data, image.size);
    return GRIDTUNE_OK;
}

static gridtune_status damaged(const char *what)
{
    return gt_fail(GRIDTUNE_ERROR_INVALID, "the capture is damaged: %s", what);
}

static uint64_t hash_rest(const gt_capture *capture)
{
    return gt_hash((const char *)capture->mapped + REST_AT, capture->size - REST_AT, 0);
}

static uint64_t hash_start(const void *start)
{
    return gt_hash(start, HEADING_AT + offsetof(heading, hash_of_start), 0);
}

static gridtune_status seal(const gt_capture *capture, const char *path, const gt_varying *varying)
{
    struct {
        char part[HEADING_AT];
        heading heading;
    } start;
    _Static_assert(sizeof start == REST_AT, "it lies as in the file");
    if (capture->size < sizeof start)
        return damaged("it is cut short");
    memcpy(&start, capture->mapped, sizeof start);
    start.heading.facts.varying = *varying;
    if (!start.heading.hash_of_rest)
        start.heading.hash_of_rest = hash_rest(capture);
    start.heading.hash_of_start = hash_start(&start);
    return pwrite(capture->file, &start, sizeof start, 0) == sizeof start ? GRIDTUNE_OK
                                                                          : cannot("write", path);
}

gridtune_status gt_capture_file_update(const char *path, const gt_launch_facts *facts)
{
    gt_capture capture = {.file = open(path, O_RDWR | O_CLOEXEC)};
    gridtune_status status =
        capture.file < 0 ? cannot("open", path) : gt_capture_read(&capture, capture.file);
    /* The shape stays that of the captured launch. */
    if (status == GRIDTUNE_OK)
        status = seal(&capture, path, &facts->varying);
    gt_capture_close(&capture);
    return status;
}

static const gt_part *next_of_kind(const gt_capture *capture, uint64_t *offset, gt_part_kind kind)
{
    const gt_part *part =
        gt_capture_has_part(capture, *offset) ? gt_capture_next(capture, offset) : NULL;
    return part && part->kind == kind && !part->is_zero ? part : NULL;
}

static bool is_launchable(const gt_launch_facts *facts)
{
    uint64_t threads = 1;
    for (int d = 0; d < 3; d++) {
        if (!facts->grid[d] || facts->grid[d] > (d ? UINT16_MAX : INT32_MAX) || !facts->block[d])
            return false;
        if ((threads *= facts->block[d]) > MAX_THREADS)
            return false;
    }
    return true;
}

static gridtune_status check_part(gt_capture_file *file, const gt_part *part, uint64_t *end)
{
    if (part->kind == GT_PART_VALUE) {
        if (part->is_zero || part->bytes > MAX_ARGUMENT_BYTES ||
            file->argument_count == GT_COUNT(file->arguments))
            return damaged("its arguments are too large or too many");
        file->arguments[file->argument_count++] = part;
        return GRIDTUNE_OK;
    }
    if (part->kind != GT_PART_REGION && part->kind != GT_PART_VARIABLE)
        return damaged("it has a part of an unknown kind");
    if (!part->bytes || (part->address | part->bytes) >> ADDRESS_BITS)
        return damaged("it has memory of an impossible size or address");
    if (part->kind == GT_PART_VARIABLE)
        return GRIDTUNE_OK;
    if (part->address < *end)
        return damaged("its allocations overlap");
    *end = part->address + part->bytes;
    return GRIDTUNE_OK;
}

static bool read_heading(gt_capture_file *file, const gt_part *first)
{
    const char *contents = gt_part_contents(first);
    file->facts = gt_part_contents(first);
    file->stamp = "";
    file->has_hashes = strcmp(gt_part_name(first), first_signature) != 0;
    if (!file->has_hashes)
        return first->bytes == sizeof *file->facts;
    if (strcmp(gt_part_name(first), signature) != 0 || first->name_room != sizeof signature ||
        first->bytes <= sizeof(heading))
        return false;
    file->stamp = contents + sizeof(heading);
    return contents[first->bytes - 1] == '\0';
}

gridtune_status gt_capture_file_check(gt_capture_file *file)
{
    const gt_capture *capture = &file->capture;
    uint64_t offset = 0, end = 1;
    const gt_part *launch = next_of_kind(capture, &offset, GT_PART_LAUNCH);
    if (!launch || !read_heading(file, launch))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "it is not a capture of this version of gridtune");
    if (!is_launchable(file->facts))
        return damaged("no GPU could launch its grid and block");
    const gt_part *image = next_of_kind(capture, &offset, GT_PART_IMAGE);
    if (!image)
        return damaged("its code is missing or cut short");
    file->symbol = gt_part_name(image);
    file->image = (gt_span){gt_part_contents(image), image->bytes};
    file->argument_count = 0;
    while (offset < capture->size) {
        if (!gt_capture_has_part(capture, offset))
            return damaged("it is cut short");
        GT_TRY(check_part(file, gt_capture_next(capture, &offset), &end));
    }
    return GRIDTUNE_OK;
}

static gridtune_status check_hashes(const gt_capture *capture)
{
    const heading *stored = gt_part_contents(capture->mapped);
    bool is_whole = stored->hash_of_start == hash_start(capture->mapped) &&
                    stored->hash_of_rest == hash_rest(capture);
    return is_whole ? GRIDTUNE_OK : damaged("its checksum is wrong");
}

gridtune_status gt_capture_file_open(gt_capture_file *file, const char *path)
{
    struct stat info;
    *file = (gt_capture_file){.capture.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file->capture.file < 0 || fstat(file->capture.file, &info) != 0)
        return cannot("open", path);
    if (!S_ISREG(info.st_mode))
        return gt_fail(GRIDTUNE_ERROR_INVALID, "'%s' is not a regular file", path);
    GT_TRY(gt_capture_read(&file->capture, file->capture.file));
    gridtune_status status = gt_capture_file_check(file);
    if (status == GRIDTUNE_OK && file->has_hashes)
        status = check_hashes(&file->capture);
    return status == GRIDTUNE_OK ? status : gt_fail(status, "%s: %s", path, gridtune_last_error());
}

static gridtune_status check_parameters(const gt_capture_file *file, const gt_code *code)
{
    bool fits = code->parameter_count == file->argument_count;
    for (size_t i = 0; fits && i < code->parameter_count; i++)
        fits = code->parameters[i].size == file->arguments[i]->bytes;
    return fits ? GRIDTUNE_OK : damaged("its arguments do not fit its kernel");
}

gridtune_status gt_capture_file_code(const gt_capture_file *file, gt_heap *heap, int arch,
                                     gt_code *code)
{
    GT_TRY(gt_code_read(heap, file->image, file->symbol, arch, code));
    GT_TRY(check_parameters(file, code));
    if (!code->ptx)
        return GRIDTUNE_OK;
    /* Constants are read from the arguments by what the PTX says of them. */
    gt_code as_in_ptx;
    GT_TRY(gt_code_describe(heap, gt_span_of(code->ptx), file->symbol, arch, &as_in_ptx));
    return check_parameters(file, &as_in_ptx);
}

gt_launch gt_capture_file_launch(const gt_capture_file *file, void *args[GT_MAX_DERIVED_PARAMETERS])
{
    gt_launch launch = {.shared_bytes = file->facts->shared_bytes,
                        .args = args,
                        .attributes = gt_capture_find(&file->capture, GT_ATTRIBUTES_NAME,
                                                      sizeof(gt_launch_attributes))};
    memcpy(launch.grid, file->facts->grid, sizeof launch.grid);
    memcpy(launch.block, file->facts->block, sizeof launch.block);
    for (size_t i = 0; i < file->argument_count; i++)
        args[i] = (void *)gt_part_contents(file->arguments[i]);
    return launch;
}
