#include "cli/sweep/result.h"

#include "cli/shared/cli.h"
#include "store/cache.h"

const char *cli_outcome_note(gridtune_outcome outcome)
{
    switch (outcome) {
    case GRIDTUNE_OUTCOME_SKIPPED:
        return "pinned, so not tuned";
    case GRIDTUNE_OUTCOME_CACHED:
        return "already tuned for this size bucket";
    case GRIDTUNE_OUTCOME_UNFINISHED:
        return "unfinished: the best so far";
    case GRIDTUNE_OUTCOME_NOISY:
        return "too noisy to tell the candidates apart, so the baseline stays; is the GPU busy?";
    default:
        return NULL;
    }
}

double cli_cold_speedup(const gridtune_result *result)
{
    return gt_cold_gain((gt_cold_times){result->cold_ms, result->cold_baseline_ms});
}

json_t *cli_with_result(json_t *object, const gridtune_result *result)
{
    json_t *fields =
        json_pack("{ss sI sI sI sI sf so}", "outcome", gridtune_outcome_name(result->outcome),
                  "candidates", (json_int_t)result->candidates, "tried", (json_int_t)result->tried,
                  "rejected", (json_int_t)result->rejected, "launches",
                  (json_int_t)result->launches, "elapsed_ms", result->elapsed_ms, "cold_speedup",
                  cli_cold_speedup(result) > 0 ? json_real(cli_cold_speedup(result)) : json_null());
    return cli_json_merge(object, fields);
}
