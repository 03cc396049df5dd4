/* The benchmark's tables and JSON. */
#include "peers.h"

#include "base/stats.h"

#include <math.h>
#include <string.h>

/* All that one method chose for one kernel. */
typedef struct tally {
    size_t runs;
    double regret, worst; /* the first is a geometric mean */
    double fastest_ms, slowest_ms;
    double wall_ms, longest_wall_ms, tried; /* medians, but for the longest */
} tally;

/* Nothing beats the true best, so a pick that reads faster earns no credit. */
static double regret_of(const contest *entry, const pick *chosen)
{
    return fmax(1, chosen->time_ms / entry->best.time_ms);
}

static tally tally_of(const contest *entry, const char *method)
{
    tally sum = {.fastest_ms = INFINITY};
    double walls[MAX_PICKS], tried[MAX_PICKS], logs = 0;
    for (size_t i = 0; entry->judged && i < entry->pick_count; i++) {
        const pick *chosen = &entry->picks[i];
        if (strcmp(chosen->method, method) != 0)
            continue;
        logs += log(regret_of(entry, chosen));
        sum.worst = fmax(sum.worst, regret_of(entry, chosen));
        sum.fastest_ms = fmin(sum.fastest_ms, chosen->time_ms);
        sum.slowest_ms = fmax(sum.slowest_ms, chosen->time_ms);
        sum.longest_wall_ms = fmax(sum.longest_wall_ms, chosen->wall_ms);
        tried[sum.runs] = (double)chosen->tried;
        walls[sum.runs++] = chosen->wall_ms;
    }
    sum.regret = sum.runs ? exp(logs / (double)sum.runs) : 1;
    sum.wall_ms = gt_summarize(walls, sum.runs).median;
    sum.tried = gt_summarize(tried, sum.runs).median;
    return sum;
}

static json_t *print_suite_row(const contest *entries, size_t count)
{
    double logs[3] = {0}, worst = 0, kernels = 0;
    for (const contest *entry = entries; entry < entries + count; entry++) {
        if (!entry->judged || strcmp(entry->name, HEADLINE) == 0)
            continue;
        tally ours = tally_of(entry, BY_GRIDTUNE);
        logs[0] += log(ours.regret);
        logs[1] += log(tally_of(entry, BY_OCCUPANCY).regret);
        logs[2] += log(tally_of(entry, BY_FIXED_BLOCK).regret);
        worst = fmax(worst, ours.worst);
        kernels++;
    }
    if (kernels == 0)
        return NULL;
    double ours = exp(logs[0] / kernels), occupancy = exp(logs[1] / kernels);
    double fixed = exp(logs[2] / kernels);
    printf("| **%.0f of the suite's %d** | | | | | **%.4f** | **%.4f** | **%.2f** | **%.2f** |\n",
           kernels, SUITE_KERNEL_COUNT, ours, worst, occupancy, fixed);
    return json_pack("{si sf sf sf sf}", "kernels", (int)kernels, "regret", ours, "worst_regret",
                     worst, "occupancy_api_regret", occupancy, "block_256_regret", fixed);
}

static json_t *print_regret(const contest *entries, size_t count)
{
    puts("## Regret at default effort\n\n"
         "Regret is a choice's time over that of the best candidate. Over seeds and kernels it is\n"
         "a geometric mean; the time to tune and the candidates tried are medians.\n\n"
         "| Kernel | Candidates | Best (µs) | Tried | Tune (ms) | Regret | Worst | Occupancy API "
         "| Block of 256 |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for (const contest *entry = entries; entry < entries + count; entry++) {
        tally ours = tally_of(entry, BY_GRIDTUNE);
        if (entry->judged)
            printf("| %s | %zu | %.2f | %.0f | %.1f | %.4f | %.4f | %.2f | %.2f |\n", entry->name,
                   entry->candidates, 1e3 * entry->best.time_ms, ours.tried, ours.wall_ms,
                   ours.regret, ours.worst, tally_of(entry, BY_OCCUPANCY).regret,
                   tally_of(entry, BY_FIXED_BLOCK).regret);
        else
            printf("| %s | failed | | | | | | | |\n", entry->name);
    }
    return print_suite_row(entries, count);
}

static void print_fresh(const contest *entries, size_t count)
{
    const char *header =
        "\n## Fresh processes\n\n"
        "| Kernel | Processes | Tune, median (ms) | Longest (ms) | Regret "
        "| Slowest winner / fastest |\n| --- | ---: | ---: | ---: | ---: | ---: |\n";
    for (const contest *entry = entries; entry < entries + count; entry++) {
        tally fresh = tally_of(entry, BY_FRESH_PROCESS);
        if (fresh.runs == 0)
            continue;
        printf("%s| %s | %zu | %.1f | %.1f | %.4f | %.4f |\n", header, entry->name, fresh.runs,
               fresh.wall_ms, fresh.longest_wall_ms, fresh.regret,
               fresh.slowest_ms / fresh.fastest_ms);
        header = "";
    }
}

static json_t *contest_json(const contest *entry)
{
    json_t *picks = json_array();
    for (size_t i = 0; entry->judged && i < entry->pick_count; i++) {
        const pick *chosen = &entry->picks[i];
        json_t *one = json_pack("{ss ss sf sf}", "method", chosen->method, "config", chosen->config,
                                "time_ms", chosen->time_ms, "regret", regret_of(entry, chosen));
        if (chosen->outcome) {
            json_t *search = json_pack("{ss sf sI}", "outcome", chosen->outcome, "wall_ms",
                                       chosen->wall_ms, "tried", (json_int_t)chosen->tried);
            json_object_update(one, search);
            json_decref(search);
        }
        json_array_append_new(picks, one);
    }
    return json_pack("{ss ss* sI s{ss sf} so}", "kernel", entry->name, "error",
                     entry->error[0] ? entry->error : NULL, "candidates",
                     (json_int_t)entry->candidates, "best", "config", entry->best.config, "time_ms",
                     entry->best.time_ms, "picks", picks);
}

json_t *report(const contest *entries, size_t count)
{
    const char *device = "no GPU";
    json_t *kernels = json_array();
    for (const contest *entry = entries; entry < entries + count; entry++) {
        json_array_append_new(kernels, contest_json(entry));
        if (entry->device[0])
            device = entry->device;
    }
    printf("# gridtune %s on %s\n\n", gridtune_version(), device);
    json_t *suite = print_regret(entries, count);
    print_fresh(entries, count);
    return json_pack("{ss ss so* so}", "version", gridtune_version(), "device", device, "suite",
                     suite, "kernels", kernels);
}
