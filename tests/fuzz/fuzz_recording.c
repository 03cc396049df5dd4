/* A recording that is accepted can be replayed at each effort, and gives a winner with a time. */
#include "cli/shared/recording.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    char *text = malloc(length + CLI_RECORDING_SLACK);
    cli_recording recording;
    if (text &&
        cli_recording_parse(memcpy(text, data, length), length, &recording) == GRIDTUNE_OK) {
        cli_replay_options options = {.effort = GRIDTUNE_EFFORT_QUICK + length % 3};
        cli_replay_result result;
        if (cli_recording_replay(&recording, &options, &result) != GRIDTUNE_OK ||
            !(result.regret >= 1) || !(result.cost > 0))
            abort();
        cli_recording_free(&recording);
    }
    free(text);
    return 0;
}
