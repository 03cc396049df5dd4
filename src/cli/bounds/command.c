/* gridtune bounds: solves __launch_bounds__ for each kernel and architecture. */
#include "cli/bounds/header.h"
#include "cli/bounds/print.h"
#include "cli/bounds/trial.h"
#include "cli/commands.h"
#include "cli/shared/header.h"
#include "cli/shared/interrupt.h"
#include "cli/shared/nvcc_options.h"
#include "cli/shared/output.h"
#include "cli/shared/size.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

typedef struct request {
    gt_toolchain toolchain;
    const char *kernel, *output;
    gt_arch *archs;
    size_t arch_count;
    gt_bounds_goal goal;
    bool check, json;

    gt_bounds_row *rows;
    size_t row_count;
    bool left_out_instances; /* of the template that --kernel picked one of */
} request;

static bool take_archs(const cli_value *value, void *whole)
{
    request *r = whole;
    const char **names;
    size_t count = cli_split(r->toolchain.heap, value->text, &names);
    for (size_t i = 0; i < count; i++) {
        r->archs = gt_must_grow(r->toolchain.heap, r->archs, r->arch_count, sizeof *r->archs);
        if (!cli_accepted(value->flag, gt_arch_parse(names[i], &r->archs[r->arch_count++])))
            return false;
    }
    return true;
}

static const cli_option options[] = {
    {"kernel", "NAME", "relax, or 'solver::relax<double, 26>'; by default every kernel",
     CLI_FIELD(request, kernel)},
    {"arch", "ARCH,...", "sm_80,sm_90, say", .parse = take_archs},
    {"min-blocks", "N", "on each SM", CLI_FIELD(request, goal.min_blocks), .least = 1,
     .most = SHRT_MAX},
    {"min-threads", "N", "in a block (128)", CLI_FIELD(request, goal.min_threads), .least = 1,
     .most = 1024},
    {"keep-registers", "PCT", "of those that the kernel uses with no bound (90)",
     CLI_FIELD(request, goal.keep_registers), .most = 100},
    {"shared", "BYTES", "dynamic shared memory of each block",
     CLI_PARSED(request, goal.shared_fixed, cli_take_bytes)},
    {"shared-per-thread", "BYTES", "added to that for each thread",
     CLI_PARSED(request, goal.shared_per_thread, cli_take_bytes)},
    {"output", "FILE.h", "write macros chosen by __CUDA_ARCH__", CLI_FIELD(request, output),
     .letter = 'o'},
    {"check", NULL, "write nothing, and exit 1 if FILE.h is out of date",
     CLI_FIELD(request, check)},
    {"json", NULL, "print JSON", CLI_FIELD(request, json)},
    CLI_NVCC_OPTION(request),
    {0}};

const cli_syntax cli_bounds_syntax = {
    "bounds",
    "Usage: gridtune bounds FILE.cu --arch ARCH,... --min-blocks N [FLAG...]\n"
    "Finds the most threads a block at which N blocks are resident on each SM, and the bound "
    "costs\n"
    "no spills and few registers. Needs no GPU, and ignores the file's own __launch_bounds__.\n",
    options,
    "It warns of a bound below what a kernel can launch today. Run it with -o once before the\n"
    "source includes the header. The macros must not size anything, and a file that gridtune did\n"
    "not write is not replaced.\n"
    "\n" CLI_NVCC_NOTES};

/* Returns CLI_CONTINUE or an exit status. */
static int read_request(int argc, char **argv, request *r)
{
    char **files;
    int status = cli_parse_with_nvcc(&cli_bounds_syntax, argc, argv, r, &r->toolchain, &files);
    if (status != CLI_CONTINUE)
        return status;
    if (!files[0] || files[1])
        return cli_fail(CLI_USAGE, "bounds takes one FILE.cu; see 'gridtune bounds --help'");
    if (!r->arch_count)
        return cli_fail(CLI_USAGE, "bounds needs --arch, such as --arch sm_80,sm_90");
    if (!r->goal.min_blocks)
        return cli_fail(CLI_USAGE, "bounds needs --min-blocks, the blocks that each SM must hold");
    if (r->check && !r->output)
        return cli_fail(CLI_USAGE, "--check needs -o FILE.h, the header to check");
    r->toolchain.source = files[0];
    r->goal.min_threads = (r->goal.min_threads + GT_WARP - 1) / GT_WARP * GT_WARP;
    return CLI_CONTINUE;
}

static int report_compile_failure(const request *r, const char *log)
{
    fputs(log, stderr);
    cli_say("%s does not compile", r->toolchain.source);
    if (r->output && access(r->output, F_OK) != 0 && strstr(log, basename(r->output)))
        cli_say("%s does not exist yet. Take its #include and its macros out of the file, run this "
                "command once, then put them back",
                r->output);
    else if (strstr(log, "_LAUNCH_BOUNDS"))
        cli_say("a kernel can use its _LAUNCH_BOUNDS macro only once the header has it: run this "
                "command without the macro first");
    else if (strstr(log, "requires separate compilation mode"))
        cli_say("a kernel that launches kernels needs -rdc=true, here as in your build");
    return CLI_FAILED;
}

static size_t count_instances(gt_heap *heap, const gt_ptx *ptx, const gt_ptx_entry *entry)
{
    const char *opening =
        gt_must_format(heap, "%s<", gt_without_template_arguments(heap, entry->name));
    size_t count = 0;
    for (size_t i = 0; i < ptx->count; i++)
        count += strncmp(ptx->entries[i].name, opening, strlen(opening)) == 0;
    return count;
}

static int add_rows(request *r, const gt_ptx_build *build)
{
    gt_heap *heap = r->toolchain.heap;
    const gt_ptx *ptx = &build->ptx;
    const gt_ptx_entry *chosen = NULL;
    if (r->kernel || !ptx->count) {
        int status = cli_find_kernel(heap, ptx, r->kernel, &chosen);
        if (status == CLI_USAGE && ptx->count)
            cli_say("without --kernel, bounds does every kernel");
        if (status != CLI_DONE)
            return status;
        r->left_out_instances |= count_instances(heap, ptx, chosen) > 1;
    }
    for (size_t i = 0; i < ptx->count; i++) {
        if (chosen && chosen != &ptx->entries[i])
            continue;
        r->rows = gt_must_grow(heap, r->rows, r->row_count, sizeof *r->rows);
        r->rows[r->row_count++] = (gt_bounds_row){.entry = &ptx->entries[i], .arch = build->arch};
    }
    return CLI_DONE;
}

/* Compiles the file for the first time, and makes a row for each kernel and architecture. */
static int list_kernels(request *r, gt_measurer *measurer)
{
    size_t cores_each = r->toolchain.parallel / r->arch_count;
    for (size_t i = 0; i < r->arch_count; i++) {
        gt_want_build(measurer, &r->archs[i], GT_AS_WRITTEN);
        gt_want_likely_builds(measurer, &r->goal, &r->archs[i], cores_each ? cores_each - 1 : 0);
    }
    int status = cli_exit_status(gt_measure_wanted(measurer));
    const char *shown = NULL;
    for (size_t i = 0; status == CLI_DONE && i < r->arch_count; i++) {
        const gt_ptx_build *build = gt_want_build(measurer, &r->archs[i], GT_AS_WRITTEN);
        if (build->state == GT_JOB_FAILED) {
            /* Its own bounds may be all that is wrong, as when they use a macro that is to come. */
            build = gt_want_build(measurer, &r->archs[i], (gt_bounds){0});
            if ((status = cli_exit_status(gt_measure_wanted(measurer))))
                return status;
        }
        if (build->state == GT_JOB_FAILED)
            return report_compile_failure(r, build->log);
        cli_show_compiler_log(build->log, &shown);
        status = add_rows(r, build);
    }
    return status;
}

static int by_kernel_then_arch(const void *a, const void *b)
{
    const gt_bounds_row *first = a, *second = b;
    int order = strverscmp(first->entry->label, second->entry->label);
    return order ? order : (int)(first->arch - second->arch);
}

static int solve(request *r)
{
    gt_measurer measurer = {.toolchain = &r->toolchain};
    int status;
    if ((status = cli_exit_status(gt_toolchain_open(&r->toolchain))) ||
        (status = list_kernels(r, &measurer)))
        return status;
    if (r->rows)
        qsort(r->rows, r->row_count, sizeof *r->rows, by_kernel_then_arch);
    return cli_exit_status(gt_solve_bounds(&measurer, &r->goal, r->rows, r->row_count));
}

static int check_header(const request *r, const char *wanted)
{
    char *found;
    if (cli_exit_status(cli_read_header(r->toolchain.heap, r->output, &found)) != CLI_DONE)
        return CLI_FAILED;
    unsigned line = 1;
    for (; *found && *found == *wanted; found++, wanted++)
        line += *found == '\n';
    if (*found == *wanted)
        return CLI_DONE;
    return cli_fail(CLI_FAILED, "%s is out of date at line %u; run this without --check", r->output,
                    line);
}

static int check_output(const request *r)
{
    cli_files files = {.outputs = {r->output}, .inputs = &r->toolchain.source, .input_count = 1};
    int status = cli_check_outputs(&files);
    if (status == CLI_DONE && !cli_may_replace_header(r->toolchain.heap, r->output))
        return CLI_FAILED;
    return status;
}

static int run(request *r)
{
    bool writes = r->output && !r->check;
    int status = writes ? check_output(r) : CLI_DONE;
    cli_catch_interrupt();
    if (status != CLI_DONE || (status = solve(r)))
        return status;
    size_t answers = 0;
    for (size_t i = 0; i < r->row_count; i++)
        answers += r->rows[i].solution.max_threads != 0;
    const char *header = NULL;
    if (r->output && answers)
        header = cli_bounds_header(r->toolchain.heap, r->toolchain.source, &r->goal, r->rows,
                                   r->row_count, !r->left_out_instances);
    if (header && writes)
        status = cli_try_bounds_header(&r->toolchain, &r->goal, r->rows, r->row_count, r->output,
                                       header);
    if (status == CLI_DONE)
        status = cli_print_bounds(&r->goal, r->rows, r->row_count, r->json);
    cli_say_bounds_notes(&r->goal, r->rows, r->row_count);
    if (status == CLI_DONE && header)
        status =
            writes ? cli_exit_status(cli_write_text(r->output, header)) : check_header(r, header);
    if (status != CLI_DONE || answers == r->row_count)
        return status;
    if (header && writes)
        cli_say("wrote %s, in which a kernel without an answer has no bound", r->output);
    return CLI_FAILED;
}

int cli_bounds(int argc, char **argv)
{
    gt_heap heap = {0};
    request r = {.toolchain = {.heap = &heap, .cancel = cli_interrupted},
                 .goal = {.min_threads = 128, .keep_registers = 90}};
    int status = read_request(argc, argv, &r);
    if (status == CLI_CONTINUE)
        status = run(&r);
    gt_toolchain_close(&r.toolchain);
    gt_heap_free(&heap);
    return status;
}
