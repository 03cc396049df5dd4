/* Jansson would give each trial eleven lines and each time seventeen digits, so it encodes only the
 * strings. A trial is then one line that a person can read, edit and diff. */
#include "base/text.h"
#include "cli/shared/export.h"
#include "cli/shared/labels.h"
#include "cli/shared/listing.h"
#include "cli/shared/words.h"
#include "store/record.h"

#include <inttypes.h>
#include <string.h>

typedef struct writer {
    FILE *stream;
    cli_json_form form;
    bool with_trials;
    bool failed;
    const char **label; /* of the next entry, unless this is an export */
} writer;

/* Part of an encoded string. Inside a page, a '<' could end the script element. */
static int write_encoded(const char *text, size_t size, void *user)
{
    const writer *out = user;
    for (const char *sign; out->form == CLI_JSON_REPORT && (sign = memchr(text, '<', size));
         text = sign + 1) {
        fwrite(text, 1, (size_t)(sign - text), out->stream);
        fputs("\\u003c", out->stream);
        size -= (size_t)(sign + 1 - text);
    }
    fwrite(text, 1, size, out->stream);
    return 0;
}

static void write_string(writer *out, const char *text)
{
    json_t *string = json_string(text);
    out->failed |= json_dump_callback(string, write_encoded, out, JSON_ENCODE_ANY) != 0;
    json_decref(string);
}

static void write_value(writer *out, const gt_field *field, gt_value value)
{
    if (gt_field_is_text(field)) {
        write_string(out, value.text);
    } else if (field->type == GT_FIELD_REAL) {
        char digits[GT_REAL_TEXT];
        fputs(gt_real_text(value.real, digits), out->stream);
    } else if (field->type == GT_FIELD_FLAG) {
        fputs(value.integer ? "true" : "false", out->stream);
    } else {
        fprintf(out->stream, "%" PRId64, value.integer);
    }
}

/* Without `knows_compared`, that field of a trial is null. */
static void write_fields(writer *out, const gt_layout *layout, const void *record,
                         const char *separator, bool knows_compared)
{
    for (const gt_field *field = layout->fields; field < layout->fields + layout->count; field++) {
        fprintf(out->stream, "%s\"%s\": %s", field == layout->fields ? "" : separator, field->name,
                field->count > 1 ? "[" : "");
        for (unsigned element = 0; element < field->count; element++) {
            fputs(element ? ", " : "", out->stream);
            if (!knows_compared && strcmp(field->name, "compared") == 0)
                fputs("null", out->stream);
            else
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
    write_fields(out, layout, record, NEXT_FIELD, true);
    if (out->form == CLI_JSON_EXPORT)
        return;
    fputs(NEXT_FIELD "\"name\": ", out->stream);
    gt_heap heap = {0};
    write_string(out, cli_name_of(&heap, record)); /* every record starts with its identity */
    gt_heap_free(&heap);
    fputs(NEXT_FIELD "\"label\": ", out->stream);
    write_string(out, *out->label++);
    fprintf(out->stream, NEXT_FIELD "\"superseded\": %s", superseded ? "true" : "false");
}

static void write_trials(writer *out, const gt_winner_record *winner)
{
    bool knows_compared = cli_knows_compared(winner);
    size_t written = 0;
    for (size_t i = 0; i < winner->trial_count; i++) {
        if (!out->with_trials && winner->trials[i].outcome != GT_TRIAL_WRONG)
            continue;
        fputs(written++ ? ",\n      {" : NEXT_FIELD "\"trials\": [\n      {", out->stream);
        write_fields(out, &gt_trial_layout, &winner->trials[i], ", ", knows_compared);
        fputc('}', out->stream);
    }
    fputs(written ? "\n    ]" : out->with_trials ? NEXT_FIELD "\"trials\": []" : "", out->stream);
}

static void write_code(writer *out, const gt_winner_record *winner)
{
    for (gt_code_kind kind = 0; kind < GT_CODE_KINDS; kind++) {
        const unsigned char *bytes = winner->code[kind].bytes;
        if (!bytes)
            continue;
        fprintf(out->stream, NEXT_FIELD "\"%s\": \"", cli_code_field(kind));
        for (size_t i = 0; i < winner->code[kind].size; i++)
            fprintf(out->stream, "%02x", bytes[i]);
        fputc('"', out->stream);
    }
}

static void write_gain(writer *out, const char *name, double gain)
{
    if (gain > 0)
        fprintf(out->stream, NEXT_FIELD "\"%s\": %.6g", name, gain);
    else
        fprintf(out->stream, NEXT_FIELD "\"%s\": null", name);
}

static void write_computed_fields(writer *out, const gt_winner_record *winner)
{
    bool is_derived = winner->kind == GT_DERIVED;
    fprintf(out->stream, NEXT_FIELD "\"derived\": %s", is_derived ? "true" : "false");
    if (is_derived) {
        fputs(NEXT_FIELD "\"words\": ", out->stream);
        write_string(out, cli_winner_words(winner).text);
    }
    write_gain(out, "speedup", cli_speedup(winner));
    write_gain(out, "cold_speedup", gt_cold_gain(winner->cold));
}

/* An export lists the winners that have code apart. */
static void write_winners(writer *out, const cli_selection *selection, bool derived)
{
    size_t written = 0;
    fputc('[', out->stream);
    for (size_t i = 0; i < selection->winner_count && !ferror(out->stream); i++) {
        const gt_winner_record *winner = selection->winners[i].record;
        if (out->form == CLI_JSON_EXPORT && (winner->kind != GT_DECLARED) != derived)
            continue;
        open_entry(out, written++, gt_layout_of(winner), winner, selection->winners[i].superseded);
        if (out->form == CLI_JSON_EXPORT)
            write_code(out, winner);
        else
            write_computed_fields(out, winner);
        write_trials(out, winner);
        fputs("\n  }", out->stream);
    }
    fputs(written ? "\n]" : "]", out->stream);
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
    gt_heap heap = {0};
    writer out = {stream, form, with_trials, false,
                  form == CLI_JSON_EXPORT ? NULL
                                          : cli_labels_in(&heap, selection, CLI_WIDEST_LABEL)};
    if (form == CLI_JSON_WINNERS) {
        write_winners(&out, selection, false);
    } else if (form == CLI_JSON_FAULTS) {
        write_faults(&out, selection);
    } else {
        fprintf(out.stream,
                "{\n\"format\": \"%s\",\n\"version\": %d,\n\"winners\": ", CLI_EXPORT_FORMAT,
                CLI_EXPORT_VERSION);
        write_winners(&out, selection, false);
        if (form == CLI_JSON_EXPORT) {
            fputs(",\n\"derived\": ", out.stream);
            write_winners(&out, selection, true);
        }
        fputs(",\n\"faults\": ", out.stream);
        write_faults(&out, selection);
        fputs("\n}", out.stream);
    }
    fputc('\n', stream);
    gt_heap_free(&heap);
    return out.failed ? gt_no_memory() : GRIDTUNE_OK;
}

void cli_write_script_json(FILE *stream, const json_t *value)
{
    json_dump_callback(value, write_encoded, &(writer){.stream = stream, .form = CLI_JSON_REPORT},
                       JSON_COMPACT);
}
