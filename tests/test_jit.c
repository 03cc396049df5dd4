/* Bare cubins under `gridtune run`, and the hooks that get their PTX from Python. */
#include "under_run.h"

#include "binary/code.h"
#include "binary/jit_image.h"

static const char *assemble(const char *name, const char *ptx, const char *option)
{
    const char *cubin = scratch_path(format_text("%s.cubin", name));
    assert_exit(run_program("ptxas", "-arch=sm_90", option, "-o", cubin,
                            write_scratch(format_text("%s.ptx", name), ptx), NULL),
                0);
    return cubin;
}

static gt_elf open_cubin(const char *path)
{
    gt_span bytes;
    gt_elf cubin;
    bytes.data = read_file(path, &bytes.size);
    ck_assert(gt_bare_cubin_open(bytes, &cubin));
    return cubin;
}

static uint64_t key_of(const char *ptx, const char *option)
{
    gt_elf cubin = open_cubin(assemble("keyed", ptx, option));
    return gt_bare_cubin_key(&cubin);
}

static const char *reason_after(program_run run)
{
    return cli_text_in(kernel_after(run), "reason");
}

TEST(a_key_follows_the_machine_code_alone)
{
    uint64_t key = key_of(scale_ptx, "-v");
    ck_assert_uint_ne(key, 0);
    ck_assert_uint_eq(key_of(scale_ptx, "-m64"), key);
    ck_assert_uint_ne(key_of(scale_ptx, "-O0"), key);
    ck_assert_uint_ne(key_of(SCALE_PTX(""), "-v"), key);
}

TEST(a_joined_image_has_the_cubin_its_ptx_and_its_options)
{
    gt_heap heap = {0};
    gt_code code;
    uint64_t bare, joined;
    gt_elf cubin = open_cubin(assemble("scale", scale_ptx, "-maxrregcount=40"));
    bool has_note = gt_elf_section_named(&cubin, ".note.nv.tkinfo").bytes.size;
    gt_span image = gt_bare_cubin_join(&heap, &cubin, scale_ptx, "-maxrregcount=40");
    assert_ok(gt_code_read(&heap, image, "scale", 90, &code));
    ck_assert_str_eq(code.ptx, scale_ptx);
    ck_assert_str_eq(code.ptxas_options, has_note ? "-maxrregcount 40" : "-maxrregcount=40");
    ck_assert_mem_eq(code.cubin.file.data, cubin.file.data, cubin.file.size);
    assert_ok(gt_code_fingerprint(cubin.file, "scale", 90, &bare));
    assert_ok(gt_code_fingerprint(image, "scale", 90, &joined));
    ck_assert_uint_eq(bare, joined);
    gt_heap_free(&heap);
}

TEST(a_cubin_with_line_information_has_its_own_ptx)
{
    const char *bare = assemble("bare", scale_ptx, "-v");
    const char *with_lines = assemble("lines", scale_ptx, "-lineinfo");
    set_up();
    setenv("SCALE_IMAGE", bare, 1);
    assert_contains(reason_after(run_with(PROGRAM)), "it was loaded as a cubin");
    setenv("SCALE_IMAGE", with_lines, 1);
    assert_contains(cli_text_in(kernel_after(run_with(PROGRAM)), "config"), "block_size_x=64");
    assert_output(run_cached("all"), "40 variants");
}

/* Their runtimes must be loaded first, and Python is built without them. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(a_library_of_a_vendor_is_named)
{
    setenv("SCALE_IMAGE", assemble("bare", scale_ptx, "-v"), 1);
    set_up();
    assert_contains(reason_after(run_with(build_path("tests/scale_library"))),
                    "a vendor's library, libcublas_scale.so");
}

static const char *cubin, *outdated;

static void set_up_framework(void)
{
    cubin = assemble("scale", scale_ptx, "-v");
    outdated = assemble("outdated", SCALE_PTX(""), "-v");
    set_up();
    assert_exit(run_program("install", "-D", source_path("tests/sources/jit_framework.py"),
                            scratch_path("cupy/cuda/compiler.py"), NULL),
                0);
    setenv("PYTHONPATH", scratch_path(""), 1);
    setenv("SCALE_IMAGE", cubin, 1);
}

/* `cached` is NULL for a cold cache. Returns what the framework did. */
static const char *run_framework(const char *ptx, const char *cached)
{
    program_run run = run_gridtune("run", "python3", source_path("tests/sources/jit_framework.py"),
                                   cubin, scratch_path(ptx), cached);
    assert_exit(run, 0);
    assert_nothing_is_left();
    return run.out;
}

static const char *kept_files(void)
{
    return run_program("sh", "-c", "printf %s \"$GRIDTUNE_CACHE\"-ptx/*", NULL).out;
}

LOOP_TEST(a_framework_compiles_once_whether_its_cache_is_cold_or_warm, 0, 2)
{
    set_up_framework();
    ck_assert_str_eq(run_framework("scale.ptx", _i ? cubin : NULL),
                     _i ? "compiles\nloads the cached one\n" : "compiles\nloads the new one\n");
    ck_assert_str_eq(run_framework("scale.ptx", cubin), "loads the cached one\n");
    assert_contains(cli_text_in(kernel_after(run_with(PROGRAM)), "config"), "block_size_x=64");
    ck_assert_int_eq(unlink(kept_files()), 0);
    assert_output(run_cached("all"), "40 variants");
}

TEST(an_outdated_cubin_is_still_loaded_and_gets_no_ptx_of_other_code)
{
    set_up_framework();
    ck_assert_str_eq(run_framework("scale.ptx", outdated), "compiles\nloads the cached one\n");
    setenv("SCALE_IMAGE", outdated, 1);
    assert_contains(reason_after(run_with(PROGRAM)), "an outdated cache");
}

TEST(damaged_ptx_is_made_again_and_unused_ptx_is_removed)
{
    set_up_framework();
    run_framework("scale.ptx", NULL);
    const char *kept = kept_files(), *unused = format_text("%s0", kept);
    ck_assert_int_eq(truncate(kept, 300), 0);
    assert_contains(reason_after(run_with(PROGRAM)), "has no PTX");
    assert_exit(run_program("touch", "-d", "40 days ago", unused, NULL), 0);
    assert_contains(run_framework("scale.ptx", cubin), "compiles");
    ck_assert_str_eq(kept_files(), kept);
    ck_assert_str_eq(run_framework("scale.ptx", cubin), "loads the cached one\n");
}

TEST(ptx_lasts_for_the_run_if_it_cannot_be_kept)
{
    set_up_framework();
    assert_exit(run_program("sh", "-c", ": >\"$GRIDTUNE_CACHE\"-ptx", NULL), 0);
    program_run run =
        run_with("sh", "-c", "python3 \"$@\" && $0", build_path("tests/scale_program"),
                 source_path("tests/sources/jit_framework.py"), cubin, scratch_path("scale.ptx"));
    assert_contains(cli_text_in(kernel_after(run), "config"), "block_size_x=64");
}

TEST(a_hook_that_fails_leaves_the_program_alone)
{
    set_up_framework();
    ck_assert_str_eq(run_framework("missing.ptx", cubin), "compiles\nloads the cached one\n");
    write_scratch("cupy/cuda/compiler.py", "def _compile_with_cache_cuda(_): print('changed')\n");
    ck_assert_str_eq(run_framework("scale.ptx", NULL), "changed\n");
}
#endif

TEST(python_keeps_its_path_and_its_own_sitecustomize)
{
    static const char script[] = "import sitecustomize, sys; print(sys.path, sitecustomize.own)";
    set_up();
    write_scratch("sitecustomize.py", "own = 1\nprint('own')\n");
    setenv("PYTHONPATH", scratch_path(""), 1);
    const char *plain = run_program("python3", "-c", script, NULL).out;
    assert_contains(plain, "own\n");
    ck_assert_str_eq(run_gridtune("run", "python3", "-c", script).out, plain);
    unsetenv("PYTHONPATH");
    program_run run = run_gridtune("run", "python3", "-c", "import sys; print(sys.path)");
    ck_assert_str_eq(run.out,
                     run_program("python3", "-c", "import sys; print(sys.path)", NULL).out);
    ck_assert_str_eq(run.err, "gridtune: no launch of a CUDA kernel was seen\n");
    assert_nothing_is_left();
}

TEST(a_compilers_options_become_those_of_ptxas)
{
    static const char script[] =
        "import _gridtune_jit as hooks\n"
        "print(hooks.ptxas_options(['-ftz=true', '-DG', '-I', 'g', '--maxrregcount 40', b'-fma=0',"
        "'--fmad', 'true', '-Xptxas', '-O2,-v', '--ptxas-options=-dlcm=cg', '-Xptxas -dscm=wt', "
        "'-G']))";
    set_up();
    ck_assert_str_eq(run_gridtune("run", "python3", "-c", script).out,
                     "--maxrregcount=40 --fmad=false --fmad=true -O2 -v -dlcm=cg -dscm=wt -g\n");
}
