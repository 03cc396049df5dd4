/* A size that is accepted is within the limit, and survives being printed and read again. */
#include "cli/shared/size.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    char *text = strndup((const char *)data, length);
    cli_size size, again;
    if (text && cli_size_from_text(text, &size) == GRIDTUNE_OK) {
        char printed[CLI_SIZE_TEXT];
        double items = (double)size.extent[0] * (double)size.extent[1] * (double)size.extent[2];
        if (items < 1 || items > (double)CLI_MAX_ITEMS ||
            cli_size_from_text(cli_size_to_text(&size, printed), &again) != GRIDTUNE_OK ||
            memcmp(size.extent, again.extent, sizeof size.extent) != 0)
            abort();
    }
    free(text);
    return 0;
}
