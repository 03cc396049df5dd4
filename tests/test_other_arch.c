/* `gridtune run` on a cubin whose only PTX is for another architecture. */
#include "under_run.h"

/* The cubin is always scale_ptx's. The proof needs the real ptxas. */
static void set_up_with(const char *ptx)
{
    static const char script[] =
        "cd \"$0\"; ptxas -arch=sm_90 own.ptx -o own.cubin; sed -i s/sm_90/sm_80/ other.ptx\n"
        "fatbinary --create=image -64 --image3=kind=elf,sm=90,file=own.cubin "
        "--image3=kind=ptx,sm=80,file=other.ptx";
    write_scratch("own.ptx", scale_ptx);
    write_scratch("other.ptx", ptx);
    program_run made = run_program("sh", "-ec", script, scratch_path(""), NULL);
    assert_exit(made, 0);
    setenv("SCALE_IMAGE", scratch_path("image"), 1);
    set_up();
    unlink(scratch_path("ptxas"));
}

TEST(ptx_that_gives_the_running_code_is_used_by_default)
{
    set_up_with(scale_ptx);
    assert_contains(cli_text_in(kernel_after(run_with(PROGRAM)), "config"), "block_size_x=64");
    assert_output(run_cached("all"), "40 variants");
}

TEST(other_ptx_is_tuned_and_served_only_with_unproved)
{
    set_up_with(SCALE_PTX(""));
    assert_contains(cli_text_in(kernel_after(run_with(PROGRAM)), "reason"),
                    "has PTX only for sm_80, which gives other machine code; --unproved would");
    assert_contains(cli_text_in(kernel_after(run_with("--unproved", PROGRAM)), "config"),
                    "block_size_x=64");
    assert_output(run_cached("all"), "0 variants");
    setenv("GRIDTUNE_UNPROVED", "1", 1);
    assert_output(run_cached("all"), "40 variants");
}

/* A sanitizer's runtime must be loaded before such a library. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(a_vendor_s_ptx_for_another_architecture_is_not_tried)
{
    set_up_with(scale_ptx);
    assert_contains(
        cli_text_in(kernel_after(run_with(build_path("tests/scale_library"))), "reason"),
        "a vendor's library");
}
#endif
