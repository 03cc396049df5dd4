#include "cli/shared/terminal.h"

#include "base/text.h"
#include "cli/shared/cli.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

static bool steers_terminal(const unsigned char *bytes)
{
    /* U+2028 to U+202E and U+2066 to U+2069 break or reorder the line. */
    bool reorders =
        bytes[0] == 0xe2 && ((bytes[1] == 0x80 && bytes[2] >= 0xa8 && bytes[2] <= 0xae) ||
                             (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9));
    return gt_is_control((const char *)bytes) || reorders;
}

int cli_put_plain(FILE *stream, const char *text)
{
    int width = 0;
    while (*text) {
        const unsigned char *bytes = (const unsigned char *)text;
        size_t length = gt_utf8_length(text);
        bool is_blank = strchr("\t\r\n", *text) != NULL;
        if (is_blank || (length && !steers_terminal(bytes))) {
            if (stream)
                fwrite(is_blank ? " " : text, 1, length, stream);
            width++;
        } else {
            length = length ? length : 1;
            for (size_t i = 0; stream && i < length; i++)
                fprintf(stream, "\\x%02x", bytes[i]);
            width += 4 * (int)length;
        }
        text += length;
    }
    return width;
}

int cli_stored_exit(gridtune_status status)
{
    if (status == GRIDTUNE_OK)
        return CLI_DONE;
    fputs("gridtune: ", stderr);
    cli_put_plain(stderr, gridtune_last_error());
    fputc('\n', stderr);
    return status == GRIDTUNE_ERROR_INVALID ? CLI_USAGE : CLI_FAILED;
}

cli_word cli_duration(double ms)
{
    cli_word word = {"-"};
    const char *unit = ms < 1 ? "us" : ms < 1000 ? "ms" : "s";
    double value = ms < 1 ? ms * 1000 : ms < 1000 ? ms : ms / 1000;
    if (ms > 0)
        snprintf(word.text, sizeof word.text, "%.*f %s", value < 100 ? 2 : 1, value, unit);
    return word;
}

cli_word cli_date(int64_t seconds)
{
    cli_word word = {"-"};
    struct tm date;
    if (seconds && gmtime_r(&(time_t){seconds}, &date))
        strftime(word.text, sizeof word.text, "%F", &date);
    return word;
}

cli_word cli_size_of(const gt_winner_record *winner)
{
    cli_word word;
    gt_text text = gt_text_in(word.text, sizeof word.text);
    int sides = 3, keys = GRIDTUNE_MAX_KEYS;
    while (sides > 1 && winner->extent[sides - 1] == 1)
        sides--;
    while (keys > 0 && winner->keys[keys - 1] == 0)
        keys--;
    for (int i = 0; i < sides; i++)
        gt_text_add(&text, "%s%" PRIu64, i ? "x" : "", winner->extent[i]);
    for (int i = 0; i < keys; i++)
        gt_text_add(&text, "%s%" PRId64 "%s", i ? "," : " [", winner->keys[i],
                    i == keys - 1 ? "]" : "");
    return word;
}

cli_word cli_count(size_t count, const char *noun)
{
    cli_word word;
    snprintf(word.text, sizeof word.text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
    return word;
}
