/* Jansson would give each trial eleven lines and each time seventeen digits, so it encodes only the
 * strings. A trial is then one line that a person can read, edit and diff. */
#include "base/text.h"
#include "cache/record.h"
#include "cli/formats/export.h"
#include "cli/print/listing.h"

#include <inttypes.h>
#include <string.h>

typedef struct writer {
    FILE *stream;
    bool with_trials, with_derived, in_page;
    bool failed;
} writer;

/* Part of an encoded string. Inside a page, a '<' could end the script element. */
static int write_encoded(const char *text, size_t size, void *user)
{
    const writer *out = user;
    for (const char *sign; out->in_page && (sign = memchr(text, '<', size)); text = sign + 1) {
        fwrite(text, 1, (size_t)(sign - text), out->stream);
        fputs("\\u003c", out->stream);
        size -= (size_t)(sign + 1 - text);
    }
    fwrite(text, 1, size, out->stream);
    return 0;
}

static void write_value(writer *out, const gt_field *field, gt_value value)
{
    if (gt_field_is_text(field)) {
        json_t *string = json_string(value.text);
        out->failed |= json_dump_callback(string, write_encoded, out, JSON_ENCODE_ANY) != 0;
        json_decref(string);
    } else if (field->type == GT_FIELD_REAL) {
        char digits[GT_REAL_TEXT];
        fputs(gt_real_text(value.real, digits), out->stream);
    } else if (field->type == GT_FIELD_FLAG) {
        fputs(value.integer ? "true" : "false", out->stream);
    } else {
        fprintf(out->stream, "%" PRId64, value.integer);
    }
}

static void write_fields(writer *out, const gt_layout *layout, const void *record,
                         const char *separator)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        fprintf(out->stream, "%s\"%s\": %s", field == layout->fields ? "" : separator, field->name,
                field->count > 1 ? "[" : "");
        for (unsigned element = 0; element < field->count; element++) {
            fputs(element ? ", " : "", out->stream);
            write_value(out, field, gt_field_get(field, record, element));
        }
        fputs(field->count > 1 ? "]" : "", out->stream);
    }
}

#define NEXT_FIELD ",\n    "

static void open_entry(writer *out, size_t index, const gt_layout *layout, const void *record,
                       bool superseded)
{
    fputs(index ? ",\n  {\n    " : "\n  {\n    ", out->stream);
    write_fields(out, layout, record, NEXT_FIELD);
    if (out->with_derived)
        fprintf(out->stream, NEXT_FIELD "\"superseded\": %s", superseded ? "true" : "false");
}

static void write_trials(writer *out, const gt_winner_record *winner)
{
    fputs(NEXT_FIELD "\"trials\": [", out->stream);
    for (size_t i = 0; i < winner->trial_count; i++) {
        fputs(i ? ",\n      {" : "\n      {", out->stream);
        write_fields(out, &gt_trial_layout, &winner->trials[i], ", ");
        fputc('}', out->stream);
    }
    fputs(winner->trial_count ? "\n    ]" : "]", out->stream);
}

static void write_winners(writer *out, const cli_selection *selection)
{
    fputc('[', out->stream);
    for (size_t i = 0; i < selection->winner_count && !ferror(out->stream); i++) {
        const gt_winner_record *winner = selection->winners[i].record;
        open_entry(out, i, &gt_winner_layout, winner, selection->winners[i].superseded);
        if (out->with_derived && cli_speedup(winner) > 0)
            fprintf(out->stream, NEXT_FIELD "\"speedup\": %.6g", cli_speedup(winner));
        else if (out->with_derived)
            fputs(NEXT_FIELD "\"speedup\": null", out->stream);
        if (out->with_trials)
            write_trials(out, winner);
        fputs("\n  }", out->stream);
    }
    fputs(selection->winner_count ? "\n]" : "]", out->stream);
}

static void write_faults(writer *out, const cli_selection *selection)
{
    fputc('[', out->stream);
    for (size_t i = 0; i < selection->fault_count; i++) {
        const cli_fault *fault = &selection->faults[i];
        open_entry(out, i, &gt_fault_layout, fault->record, fault->superseded);
        fputs("\n  }", out->stream);
    }
    fputs(selection->fault_count ? "\n]" : "]", out->stream);
}

gridtune_status cli_write_json(FILE *stream, const cli_selection *selection, cli_json_form form,
                               bool with_trials)
{
    writer out = {stream, with_trials, .with_derived = form != CLI_JSON_EXPORT,
                  .in_page = form == CLI_JSON_REPORT};
    if (form == CLI_JSON_WINNERS) {
        write_winners(&out, selection);
    } else if (form == CLI_JSON_FAULTS) {
        write_faults(&out, selection);
    } else {
        fprintf(out.stream,
                "{\n\"format\": \"%s\",\n\"version\": %d,\n\"winners\": ", CLI_EXPORT_FORMAT,
                CLI_EXPORT_VERSION);
        write_winners(&out, selection);
        fputs(",\n\"faults\": ", out.stream);
        write_faults(&out, selection);
        fputs("\n}", out.stream);
    }
    fputc('\n', stream);
    return out.failed ? gt_no_memory() : GRIDTUNE_OK;
}
