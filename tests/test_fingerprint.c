/* Fingerprints, on code that nvcc builds here. This program is not position-independent, and links
 * one library of such code. */
#include "support/testing.h"

#include "binary/loaded.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

void planted(float *out);

static const void *kernel_of(void *library, const char *name)
{
    ck_assert_msg(library, "%s", dlerror());
    return dlsym(library, name);
}

static const char *build_library(const char *name, const char *device_value, const char *host_value)
{
    const char *path = scratch_path(name);
    program_run run = run_program(
        "nvcc", "-shared", "-Xcompiler", "-fPIC", format_text("-DDEVICE_VALUE=%s", device_value),
        format_text("-DHOST_VALUE=%s", host_value), source_path("tests/sources/planted.cu"), "-o",
        path, (char *)NULL);
    assert_exit(run, 0);
    return path;
}

static const char *copy_library(const char *name)
{
    program_run run =
        run_program("cp", build_path("tests/libplanted.so"), scratch_path(name), (char *)NULL);
    assert_exit(run, 0);
    return scratch_path(name);
}

typedef struct hashes {
    uint64_t binary, kernel;
} hashes;

static hashes hashes_at(const void *kernel)
{
    hashes found;
    assert_ok(gt_loaded_binary_hash(kernel, &found.binary));
    assert_ok(gt_loaded_fingerprint(kernel, "planted", 90, &found.kernel));
    return found;
}

/* Each is unloaded again, so that the next may get the same address. */
static hashes hashes_of(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    hashes found = hashes_at(kernel_of(library, "planted"));
    dlclose(library);
    return found;
}

TEST(only_an_edit_of_device_code_changes_the_hashes)
{
    hashes first = hashes_of(build_library("first.so", "1", "1"));
    hashes host = hashes_of(build_library("host.so", "1", "2"));
    hashes device = hashes_of(build_library("device.so", "2", "1"));
    ck_assert(host.binary == first.binary && host.kernel == first.kernel);
    ck_assert(device.binary != first.binary && device.kernel != first.kernel);
}

TEST(a_stub_in_the_executable_leads_to_the_library)
{
    const void *stub = __extension__(const void *) planted;
    const char *section = scratch_path("section");
    program_run run = run_program("objcopy", "-O", "binary", "-j", ".nv_fatbin",
                                  build_path("tests/libplanted.so"), section, (char *)NULL);
    assert_exit(run, 0);
    size_t size;
    const char *bytes = read_file(section, &size);
    /* This is the hash under which release 1.0 stored its winners. */
    ck_assert_uint_eq(hashes_at(stub).binary, XXH3_64bits(bytes, size));

    gt_heap heap = {0};
    const char *symbol;
    gt_code code;
    assert_ok(gt_loaded_symbol(&heap, stub, 90, &symbol));
    ck_assert_str_eq(symbol, "planted");
    assert_ok(gt_loaded_describe(&heap, stub, symbol, 90, &code));
    ck_assert_uint_eq(code.parameter_count, 1);
    assert_status(gt_loaded_describe(&heap, stub, "other", 90, &code), GRIDTUNE_ERROR_CACHE);
    gt_heap_free(&heap);
}

TEST(code_is_found_in_a_section_of_another_name)
{
    const char *path = copy_library("renamed.so");
    program_run run =
        run_program("objcopy", "--rename-section", ".nv_fatbin=.elsewhere", path, (char *)NULL);
    assert_exit(run, 0);
    ck_assert_uint_eq(hashes_of(path).kernel, hashes_of(copy_library("plain.so")).kernel);
}

TEST(a_library_loaded_by_a_relative_path_is_found_after_chdir)
{
    copy_library("relative.so");
    ck_assert_int_eq(chdir(scratch_path(".")), 0);
    const void *kernel = kernel_of(dlopen("./relative.so", RTLD_NOW), "planted");
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert_uint_eq(hashes_at(kernel).binary,
                      hashes_at(__extension__(const void *) planted).binary);
}

TEST(a_binary_that_was_replaced_or_has_no_device_code_is_not_hashed)
{
    const char *path = copy_library("replaced.so");
    const void *kernel = kernel_of(dlopen(path, RTLD_NOW), "planted");
    ck_assert_int_eq(rename(write_scratch("new", "another file"), path), 0);
    uint64_t hash;
    assert_status(gt_loaded_binary_hash(kernel, &hash), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "replaced.so");
    assert_status(gt_loaded_binary_hash("in this program", &hash), GRIDTUNE_ERROR_CACHE);
}

TEST(a_name_that_two_files_define_differently_has_no_image)
{
    static const char source[] =
        "static __global__ void same(int *x) { *x = 1; }\n"
        "static __global__ void differs(int *x) { *x = %d; }\n"
        "extern \"C\" { void *same%d = (void *)same, *differs%d = (void *)differs; }\n";
    const char *path = scratch_path("twice.so");
    program_run run =
        run_program("nvcc", "-shared", "-Xcompiler", "-fPIC", "-o", path,
                    write_scratch("a.cu", format_text(source, 1, 1, 1)),
                    write_scratch("b.cu", format_text(source, 2, 2, 2)), (char *)NULL);
    assert_exit(run, 0);
    void *library = dlopen(path, RTLD_NOW);
    const void *same = *(void *const *)kernel_of(library, "same2");
    const void *differs = *(void *const *)kernel_of(library, "differs2");
    gt_heap heap = {0};
    gt_code code;
    const char *symbol;
    uint64_t hash;
    assert_ok(gt_loaded_symbol(&heap, same, 90, &symbol));
    assert_ok(gt_loaded_describe(&heap, same, symbol, 90, &code));
    assert_ok(gt_loaded_symbol(&heap, differs, 90, &symbol));
    assert_ok(gt_loaded_fingerprint(differs, symbol, 90, &hash));
    assert_status(gt_loaded_describe(&heap, differs, symbol, 90, &code), GRIDTUNE_ERROR_CACHE);
    assert_contains(gridtune_last_error(), "several source files");
    gt_heap_free(&heap);
}

static const char *const kernels[] = {"plain", "calls", "constant", "global", "hidden", "bounded"};

/* Each edit is a macro. The kernel `hidden` reads a variable whose name changes with host code. */
static const char edited_source[] =
    "#define V(n) (EDIT == n ? 3 : 5)\n"
    "#if EDIT == 7\nint host_only;\n#endif\n"
    "int host_too;\n"
    "__constant__ int table[4] = {1, V(2)};\n"
    "__device__ int first = V(3);\n"
    "namespace { __device__ int second = V(4); }\n"
    "__device__ __noinline__ int callee(int x) { return x * V(1); }\n"
    "extern \"C\" {\n"
    "#if EDIT == 6\n__global__ void added(int *x) { if (*x) x[*x] = 1; }\n#endif\n"
    "__global__ void plain(int *x) { while (*x) *x++ = V(0); }\n"
    "__global__ void calls(int *x) { *x = callee(*x); }\n"
    "__global__ void constant(int *x) { *x = table[*x]; }\n"
    "__global__ void global(int *x) { *x = first; }\n"
    "__global__ void hidden(int *x) { *x = second++; }\n"
    "__global__ void __launch_bounds__(32 * V(5)) bounded(int *x) { *x = 0; }\n"
    "}\n";

static void fingerprint_edit(const char *form, int edit, uint64_t found[GT_COUNT(kernels)])
{
    const char *path = scratch_path("edited");
    program_run run = run_program("nvcc", form, "-arch=sm_90", format_text("-DEDIT=%d", edit), "-o",
                                  path, write_scratch("edited.cu", edited_source), (char *)NULL);
    assert_exit(run, 0);
    gt_span image;
    image.data = read_file(path, &image.size);
    for (size_t i = 0; i < GT_COUNT(kernels); i++)
        assert_ok(gt_code_fingerprint(image, kernels[i], 90, &found[i]));
}

LOOP_TEST(an_edit_changes_only_the_kernel_that_it_touches, 0, 2)
{
    const char *form = _i ? "-ptx" : "-cubin";
    uint64_t before[GT_COUNT(kernels)], after[GT_COUNT(kernels)];
    fingerprint_edit(form, -1, before);
    for (size_t edit = 0; edit < GT_COUNT(kernels) + 2; edit++) {
        fingerprint_edit(form, (int)edit, after);
        for (size_t i = 0; i < GT_COUNT(kernels); i++)
            ck_assert_msg((before[i] != after[i]) == (i == edit), "%s, edit %zu, kernel %s", form,
                          edit, kernels[i]);
    }
}

/* With SWAP, two variables trade places, so that the same instructions read the other one. */
static const char swapped_source[] =
    "#ifdef SWAP\n#define a d\n#define b c\n#else\n#define a c\n#define b d\n#endif\n"
    "SPACE float a[64], b[64];\n"
    "extern \"C\" __global__ void other(float *x) { *x = a[threadIdx.x]; }\n"
    "extern \"C\" __global__ void k(float *x, float *y) { *x = (y ? y : b)[threadIdx.x]; }\n";

static gt_span build_swapped(const char *space, const char *flag)
{
    const char *path = scratch_path("swapped");
    program_run run =
        run_program("nvcc", "-fatbin", "-arch=all-major", flag, format_text("-DSPACE=%s", space),
                    "-o", path, write_scratch("swapped.cu", swapped_source), (char *)NULL);
    assert_exit(run, 0);
    gt_span image;
    image.data = read_file(path, &image.size);
    return image;
}

LOOP_TEST(a_variable_behind_a_generic_pointer_is_covered_on_every_architecture, 0, 2)
{
    const char *space = _i ? "__device__" : "__constant__";
    gt_span plain = build_swapped(space, "-USWAP"), swapped = build_swapped(space, "-DSWAP");
    gt_image_entry entry;
    int checked = 0;
    for (gt_image_cursor cursor = {0}; gt_image_next(plain, &cursor, &entry); checked++) {
        uint64_t before, after;
        assert_ok(gt_code_fingerprint(plain, "k", entry.arch, &before));
        assert_ok(gt_code_fingerprint(swapped, "k", entry.arch, &after));
        ck_assert_msg(before != after, "%s on sm_%d", space, entry.arch);
    }
    ck_assert_int_gt(checked, 3);
}
