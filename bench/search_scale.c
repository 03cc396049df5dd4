/* The search's own host time and memory as the space grows, on a synthetic landscape. */
#include "base/clock.h"
#include "base/names.h"
#include "base/random.h"
#include "cli/shared/cli.h"
#include "search/search.h"

#include <malloc.h>
#include <math.h>

#define SIDE 10 /* values on each axis, so that k axes make 10^k candidates */
#define MOST_AXES 6
#define RUNS 5

/* A tilted bowl whose floor, a time of 1, is at 3 on every axis. */
static double true_time(const gt_search_problem *problem, uint32_t candidate)
{
    const uint16_t *row = problem->coordinates + candidate * problem->axis_count;
    double log_time = 0, previous = 0;
    for (size_t axis = 0; axis < problem->axis_count; axis++) {
        double offset = (row[axis] - 3.0) / SIDE;
        log_time += fabs(offset) + (offset - previous) * (offset - previous);
        previous = offset;
    }
    return exp(log_time);
}

static size_t allocated_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

typedef struct totals {
    double host_ms[RUNS]; /* making up the samples included */
    double samples;
    double log_regret;
    size_t bytes;
} totals;

static gridtune_status run_once(gt_search_problem problem, size_t run, totals *sum)
{
    problem.seed = run;
    uint64_t random = ~run;
    size_t bytes_before = allocated_bytes();
    double start = gt_now_ms();
    gt_search *search;
    GT_TRY(gt_search_create(&problem, &search));
    for (gt_search_batch batch; (batch = gt_search_ask(search)).count;) {
        for (size_t i = 0; i < batch.count; i++) {
            double noise = 1 + 0.01 * gt_random_unit(&random);
            uint32_t candidate = batch.candidates[i];
            gt_search_tell(search, candidate, true_time(&problem, candidate) * noise);
        }
        sum->samples += (double)batch.count;
    }
    sum->host_ms[run] = gt_now_ms() - start;
    sum->bytes = allocated_bytes() - bytes_before;
    sum->log_regret += log(true_time(&problem, gt_search_verdict(search).winner));
    gt_search_destroy(search);
    return GRIDTUNE_OK;
}

static gridtune_status print_row(gt_search_problem problem, gridtune_effort effort)
{
    totals sum = {0};
    problem.effort = effort;
    for (size_t run = 0; run < RUNS; run++)
        GT_TRY(run_once(problem, run, &sum));
    printf("%10u %-10s %9.0f %7.4f %9.2f %9.2f\n", problem.candidate_count,
           gt_name_of(&gt_effort_names, effort), sum.samples / RUNS, exp(sum.log_regret / RUNS),
           gt_summarize(sum.host_ms, RUNS).median, (double)sum.bytes / 1e6);
    return GRIDTUNE_OK;
}

static gridtune_status measure(size_t axis_count)
{
    static const double values[SIDE] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    gt_search_axis axes[MOST_AXES];
    uint32_t count = 1;
    for (size_t axis = 0; axis < axis_count; axis++, count *= SIDE)
        axes[axis] = (gt_search_axis){"axis", SIDE, values};
    uint16_t *coordinates = calloc(count, axis_count * sizeof *coordinates);
    if (!coordinates)
        return gt_no_memory();
    for (uint32_t c = 0; c < count; c++)
        for (size_t axis = 0, rest = c; axis < axis_count; axis++, rest /= SIDE)
            coordinates[c * axis_count + axis] = rest % SIDE;

    gt_search_problem problem = {.axes = axes,
                                 .axis_count = axis_count,
                                 .coordinates = coordinates,
                                 .candidate_count = count,
                                 .baseline = GT_NO_CANDIDATE};
    gridtune_status status = print_row(problem, GRIDTUNE_EFFORT_DEFAULT);
    if (status == GRIDTUNE_OK)
        status = print_row(problem, GRIDTUNE_EFFORT_EXHAUSTIVE);
    free(coordinates);
    return status;
}

int main(void)
{
    printf("A synthetic landscape; %d seeds a row\n%10s %-10s %9s %7s %9s %9s\n", RUNS,
           "candidates", "effort", "samples", "regret", "host ms", "MB");
    gridtune_status status = GRIDTUNE_OK;
    for (size_t axes = 2; axes <= MOST_AXES && status == GRIDTUNE_OK; axes++)
        status = measure(axes);
    return cli_exit_status(status);
}
