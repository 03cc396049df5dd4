/* gridtune bounds: solves __launch_bounds__ for each kernel and architecture. */
#include "cli/formats/bounds_header.h"
#include "cli/formats/header.h"
#include "cli/interrupt.h"
#include "cli/options/source.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: gridtune bounds FILE.cu --arch ARCH,... --min-blocks N [FLAG...]\n"
    "Finds the most threads a block at which N blocks are resident on each SM, nothing spills and\n"
    "the kernel keeps its registers. Needs no GPU, and ignores the file's own "
    "__launch_bounds__.\n\n"
    "  --kernel NAME           relax, or 'solver::relax<double, 26>'; by default every kernel\n"
    "  --arch ARCH,...         sm_80,sm_90, say\n"
    "  --min-blocks N          on each SM\n"
    "  --min-threads N         in a block (128)\n"
    "  --keep-registers PCT    of those that the compiler uses at --min-threads (90)\n"
    "  --shared BYTES          dynamic shared memory of each block\n"
    "  --shared-per-thread BYTES\n"
    "  -o, --output FILE.h     write macros chosen by __CUDA_ARCH__\n"
    "  --check                 write nothing, and exit 1 if FILE.h is out of date\n"
    "  --json\n" CLI_NVCC_HELP;

typedef struct request {
    gt_toolchain toolchain;
    const char *kernel, *output;
    gt_arch *archs;
    size_t arch_count;
    gt_wish wish;
    bool check, json, help;

    cli_bounds_row *rows;
    size_t row_count;
} request;

static bool add_archs(request *r, const char *list)
{
    const char **names;
    size_t count = cli_split(r->toolchain.heap, list, &names);
    for (size_t i = 0; i < count; i++) {
        r->archs = gt_must_grow(r->toolchain.heap, r->archs, r->arch_count, sizeof *r->archs);
        if (cli_exit_status(gt_arch_parse(names[i], &r->archs[r->arch_count++])) != CLI_DONE)
            return false;
    }
    return true;
}

static bool take_number(int option, gt_wish *wish)
{
    long long value = 0;
    if (option == 'b' && cli_parse_integer("--min-blocks", optarg, 1, SHRT_MAX, &value))
        wish->min_blocks = (unsigned)value;
    else if (option == 't' && cli_parse_integer("--min-threads", optarg, 1, 1024, &value))
        wish->min_threads = ((unsigned)value + GT_WARP - 1) / GT_WARP * GT_WARP;
    else
        return option == 'r' &&
               cli_parse_number("--keep-registers", optarg, 0, 100, &wish->keep_registers);
    return true;
}

static bool take_option(int option, request *r)
{
    switch (option) {
    case 'a':
        return add_archs(r, optarg);
    case 's':
        return cli_parse_bytes("--shared", optarg, &r->wish.shared_fixed);
    case 'p':
        return cli_parse_bytes("--shared-per-thread", optarg, &r->wish.shared_per_thread);
    case 'k':
        r->kernel = optarg;
        return true;
    case 'o':
        r->output = optarg;
        return true;
    case 'n':
        r->toolchain.nvcc = optarg;
        return true;
    case 'c':
        return r->check = true;
    case 'j':
        return r->json = true;
    case 'h':
        return r->help = true;
    default:
        return take_number(option, &r->wish);
    }
}

static bool read_request(int argc, char **argv, request *r)
{
    static const struct option options[] = {{"kernel", required_argument, NULL, 'k'},
                                            {"arch", required_argument, NULL, 'a'},
                                            {"min-blocks", required_argument, NULL, 'b'},
                                            {"min-threads", required_argument, NULL, 't'},
                                            {"keep-registers", required_argument, NULL, 'r'},
                                            {"shared", required_argument, NULL, 's'},
                                            {"shared-per-thread", required_argument, NULL, 'p'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"check", no_argument, NULL, 'c'},
                                            {"nvcc", required_argument, NULL, 'n'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    if (!cli_take_nvcc_flags(&argc, argv, options, &r->toolchain))
        return false;
    for (int option; (option = cli_next_option(argc, argv, ":ho:", options)) != -1;)
        if (!take_option(option, r))
            return false;
    if (r->help)
        return true;
    if (optind + 1 != argc)
        return cli_fail(false, "bounds takes one FILE.cu; see 'gridtune bounds --help'");
    r->toolchain.source = argv[optind];
    if (!r->arch_count)
        return cli_fail(false, "bounds needs --arch, such as --arch sm_80,sm_90");
    if (!r->wish.min_blocks)
        return cli_fail(false, "bounds needs --min-blocks, the blocks that each SM must hold");
    return !r->check || r->output ||
           cli_fail(false, "--check needs -o FILE.h, the header to check");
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

static int solve_entry(request *r, gt_solver *solver, const gt_ptx_entry *entry)
{
    r->rows = gt_must_grow(r->toolchain.heap, r->rows, r->row_count, sizeof *r->rows);
    cli_bounds_row *row = &r->rows[r->row_count++];
    *row = (cli_bounds_row){.entry = entry, .arch = solver->arch};
    row->has_unsolved_siblings =
        r->kernel && count_instances(r->toolchain.heap, &solver->compiled->ptx, entry) > 1;
    gridtune_status status = gt_solve_bounds(solver, entry, &row->solution);
    if (row->solution.compiler_errors)
        fputs(row->solution.compiler_errors, stderr);
    return cli_exit_status(status);
}

static int solve_arch(request *r, const gt_arch *arch, const gt_job *job)
{
    gt_solver solver = {.toolchain = &r->toolchain, .arch = arch, .wish = &r->wish};
    int status = cli_exit_status(gt_solver_add(&solver, gt_least_bounds(&r->wish), job));
    if (status != CLI_DONE)
        return status;
    gt_ptx ptx = solver.compiled->ptx;
    const gt_ptx_entry *chosen = NULL;
    if (r->kernel || !ptx.count)
        status = cli_find_kernel(r->toolchain.heap, &ptx, r->kernel, &chosen);
    if (status == CLI_USAGE && ptx.count)
        cli_say("without --kernel, bounds does every kernel");
    for (size_t i = 0; status == CLI_DONE && i < ptx.count; i++)
        if (!chosen || chosen == &ptx.entries[i])
            status = solve_entry(r, &solver, &ptx.entries[i]);
    return status;
}

static int by_kernel_then_arch(const void *a, const void *b)
{
    const cli_bounds_row *first = a, *second = b;
    int order = strverscmp(first->entry->label, second->entry->label);
    return order ? order : (int)(first->arch - second->arch);
}

static void advise_on_order(const request *r, const char *log)
{
    if (r->output && access(r->output, F_OK) != 0 && strstr(log, basename(r->output)))
        cli_say("%s does not exist yet. Take its #include and its macros out of the file, run this "
                "command once, then put them back",
                r->output);
    else if (strstr(log, "_LAUNCH_BOUNDS"))
        cli_say("a kernel can use its _LAUNCH_BOUNDS macro only once the header has it: run this "
                "command without the macro first");
}

static int solve(request *r)
{
    gt_toolchain *toolchain = &r->toolchain;
    gt_job *jobs = gt_must_array(toolchain->heap, r->arch_count, sizeof *jobs);
    int status = cli_exit_status(gt_toolchain_open(toolchain));
    const char *prelude = gt_bounds_prelude(toolchain->heap, gt_least_bounds(&r->wish));
    for (size_t i = 0; status == CLI_DONE && i < r->arch_count; i++)
        status = cli_exit_status(gt_ptx_job(toolchain, r->archs[i].name, prelude, &jobs[i]));
    if (status == CLI_DONE)
        status = cli_compile(toolchain, jobs, r->arch_count);
    if (jobs[0].state == GT_JOB_FAILED)
        advise_on_order(r, jobs[0].log);
    const char *shown = NULL;
    for (size_t i = 0; status == CLI_DONE && i < r->arch_count; i++) {
        cli_show_compiler_log(jobs[i].log, &shown);
        status = solve_arch(r, &r->archs[i], &jobs[i]);
    }
    if (r->rows)
        qsort(r->rows, r->row_count, sizeof *r->rows, by_kernel_then_arch);
    return status;
}

static void describe_obstacle(const request *r, const cli_bounds_row *row, gt_text *out)
{
    const gt_solution *s = &row->solution;
    const gt_device_limits *device = &row->arch->limits;
    switch (s->obstacle) {
    case GT_BY_SHARED:
        gt_text_add(out, "shared memory: a block takes %zu bytes, and an SM has %zu",
                    s->usage.static_shared + device->shared_reserved_per_block +
                        r->wish.shared_fixed + r->wish.shared_per_thread * r->wish.min_threads,
                    device->shared_per_sm);
        break;
    case GT_BY_WARPS:
        gt_text_add(out, "threads: an SM holds %u (%u warps)", device->max_threads_per_sm,
                    device->max_threads_per_sm / GT_WARP);
        break;
    case GT_BY_BLOCKS:
        gt_text_add(out, "block slots: an SM holds %u blocks", s->fit.blocks);
        break;
    case GT_BY_BARRIERS:
        gt_text_add(out, "barriers: a block uses %u", s->usage.barriers);
        break;
    default:
        gt_text_add(out, "registers: with %u a thread, the kernel spills %zu bytes",
                    s->usage.registers, s->usage.spill_bytes);
    }
}

static void say_misfit(const request *r, const cli_bounds_row *row)
{
    const gt_solution *s = &row->solution;
    char words[GT_MESSAGE_SIZE];
    gt_text text = gt_text_in(words, sizeof words);
    describe_obstacle(r, row, &text);
    gt_text_add(&text, s->fewer_blocks || s->fewer_threads
                           ? ". What would fit:"
                           : ". Neither fewer blocks nor fewer threads alone would fit");
    if (s->fewer_blocks)
        gt_text_add(&text, " --min-blocks %u", s->fewer_blocks);
    if (s->fewer_threads)
        gt_text_add(&text, "%s --min-threads %u", s->fewer_blocks ? ", or" : "", s->fewer_threads);
    cli_say("%s on %s: %u x %u threads do not fit on an SM, for lack of %s", row->entry->label,
            row->arch->given, r->wish.min_blocks, r->wish.min_threads, words);
}

static int print_json(const request *r)
{
    json_t *rows = json_array();
    for (const cli_bounds_row *row = r->rows; row < r->rows + r->row_count; row++) {
        const gt_solution *s = &row->solution;
        if (s->max_threads &&
            json_array_append_new(
                rows,
                json_pack("{ss ss si si si sI sI sI si}", "kernel", row->entry->label, "arch",
                          row->arch->given, "max_threads", s->max_threads, "min_blocks",
                          r->wish.min_blocks, "registers", s->usage.registers, "spill_bytes",
                          (json_int_t)s->usage.spill_bytes, "local_bytes",
                          (json_int_t)s->usage.local_bytes, "static_shared_bytes",
                          (json_int_t)s->usage.static_shared, "blocks_per_sm", s->resident))) {
            json_decref(rows);
            return cli_print_json(NULL);
        }
    }
    return cli_print_json(rows);
}

static int print_table(const request *r)
{
    bool titled = false;
    for (const cli_bounds_row *row = r->rows; row < r->rows + r->row_count; row++) {
        const gt_solution *s = &row->solution;
        if (!s->max_threads)
            continue;
        if (!titled)
            puts("arch     max threads  min blocks  registers  spills  local  resident  kernel");
        titled = true;
        printf("%-8s %11u %11u %10u %7zu %6zu %9u  %s\n", row->arch->given, s->max_threads,
               r->wish.min_blocks, s->usage.registers, s->usage.spill_bytes, s->usage.local_bytes,
               s->resident, row->entry->label);
    }
    return CLI_DONE;
}

static int check_header(const request *r, const char *wanted)
{
    char *found;
    if (cli_exit_status(gt_read_file(r->toolchain.heap, r->output, &found, NULL)) != CLI_DONE)
        return CLI_FAILED;
    for (unsigned line = 1; *found || *wanted; line += *wanted++ == '\n', found++) {
        found += *found == '\r'; /* a checkout may have changed the line ends */
        if (*found != *wanted || !*wanted)
            return cli_fail(CLI_FAILED, "%s is out of date at line %u; run this without --check",
                            r->output, line);
    }
    return CLI_DONE;
}

static int run(request *r)
{
    gt_heap *heap = r->toolchain.heap;
    if (r->help) {
        fputs(help, stdout);
        return CLI_DONE;
    }
    if (r->output && !r->check && !cli_check_header(heap, r->output, r->toolchain.source))
        return CLI_FAILED;
    cli_catch_interrupt();
    int status = solve(r);
    if (status != CLI_DONE)
        return status;
    size_t misfits = 0;
    for (size_t i = 0; i < r->row_count; i++)
        misfits += !r->rows[i].solution.max_threads;
    const char *text = r->output && !misfits ? cli_bounds_header(heap, r->toolchain.source,
                                                                 &r->wish, r->rows, r->row_count)
                                             : NULL;
    if (text && !r->check &&
        (status = cli_try_bounds_header(&r->toolchain, &r->wish, r->rows, r->row_count, r->output,
                                        text)))
        return status;
    status = r->json ? print_json(r) : print_table(r);
    for (size_t i = 0; i < r->row_count; i++)
        if (!r->rows[i].solution.max_threads)
            say_misfit(r, &r->rows[i]);
    if (status != CLI_DONE || !text)
        return misfits ? CLI_FAILED : status;
    return r->check ? check_header(r, text) : cli_write_header(heap, r->output, text);
}

int cli_bounds(int argc, char **argv)
{
    gt_heap heap = {0};
    request r = {.toolchain = {.heap = &heap, .cancel = cli_interrupted},
                 .wish = {.min_threads = 128, .keep_registers = 90}};
    int status = read_request(argc, argv, &r) ? run(&r) : CLI_USAGE;
    gt_toolchain_close(&r.toolchain);
    gt_heap_free(&heap);
    return status;
}
