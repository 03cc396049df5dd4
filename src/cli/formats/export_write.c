/* Jansson would give each trial eleven lines and each time seventeen digits, so it encodes only the
 * strings. A trial is then one line that a person can read, edit and diff. */
#include "cache/record.h"
#include "cli/formats/export.h"
#include "cli/print/listing.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct writer {
    FILE *stream;
    bool with_trials, with_derived;
    bool failed;
} writer;

static void write_real(writer *out, double value)
{
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fputs(text, out->stream);
}

static void write_value(writer *out, const gt_field *field, gt_value value)
{
    if (gt_field_is_text(field)) {
        json_t *string = json_string(value.text);
        out->failed |= json_dumpf(string, out->stream, JSON_ENCODE_ANY) != 0;
        json_decref(string);
    } else if (field->type == GT_FIELD_REAL) {
        write_real(out, value.real);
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
    for (size_t i = 0; i < selection->winner_count; i++) {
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

gridtune_status cli_selection_to_json(const cli_selection *selection, cli_json_form form,
                                      bool with_trials, char **text, size_t *size)
{
    *text = NULL;
    writer out = {open_memstream(text, size), with_trials, form != CLI_JSON_EXPORT, false};
    if (!out.stream)
        return gt_no_memory();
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
    out.failed |= fputc('\n', out.stream) == EOF || ferror(out.stream);
    return fclose(out.stream) != 0 || out.failed || !*text ? gt_no_memory() : GRIDTUNE_OK;
}
