#include "cli/bounds/print.h"

#include "cli/explain/print.h"
#include "cli/shared/nvcc_options.h"

static const char *rule_id(gt_bounds_rule rule)
{
    switch (rule) {
    case GT_RULE_SPILLS:
        return "spills";
    case GT_RULE_KEEP_REGISTERS:
        return "keep_registers";
    case GT_RULE_BLOCK_SIZE:
        return "block_size";
    default:
        return cli_resource_id((gt_resource)rule);
    }
}

static json_t *row_to_json(const gt_bounds_goal *goal, const gt_bounds_row *row)
{
    const gt_solution *s = &row->solution;
    return json_pack(
        "{ss ss si si si sI sI sI si ss so si sI}", "kernel", row->entry->label, "arch",
        row->arch->given, "max_threads", s->max_threads, "min_blocks", goal->min_blocks,
        "registers", s->usage.registers, "spill_bytes", (json_int_t)s->usage.spill_bytes,
        "local_bytes", (json_int_t)s->usage.local_bytes, "static_shared_bytes",
        (json_int_t)s->usage.static_shared, "blocks_per_sm", s->fit.blocks, "limited_by",
        rule_id(s->rule), "max_threads_today",
        s->launches_today ? json_integer(s->launches_today) : json_null(), "unbounded_registers",
        s->unbounded.registers, "unbounded_spill_bytes", (json_int_t)s->unbounded.spill_bytes);
}

static int print_json(const gt_bounds_goal *goal, const gt_bounds_row *rows, size_t count)
{
    json_t *array = json_array();
    for (const gt_bounds_row *row = rows; row < rows + count; row++) {
        if (row->solution.max_threads && json_array_append_new(array, row_to_json(goal, row))) {
            json_decref(array);
            return cli_print_json(NULL);
        }
    }
    return cli_print_json(array);
}

int cli_print_bounds(const gt_bounds_goal *goal, const gt_bounds_row *rows, size_t count, bool json)
{
    if (json)
        return print_json(goal, rows, count);
    bool titled = false;
    for (const gt_bounds_row *row = rows; row < rows + count; row++) {
        const gt_solution *s = &row->solution;
        if (!s->max_threads)
            continue;
        if (!titled)
            puts("arch     max threads  min blocks  registers  spills  local  resident  "
                 "limited by      kernel");
        titled = true;
        printf("%-8s %11u %11u %10u %7zu %6zu %9u  %-14s  %s\n", row->arch->given, s->max_threads,
               goal->min_blocks, s->usage.registers, s->usage.spill_bytes, s->usage.local_bytes,
               s->fit.blocks, rule_id(s->rule), row->entry->label);
    }
    fflush(stdout); /* so that the notes follow it in a shared log */
    return CLI_DONE;
}

static void describe_shortage(const gt_bounds_goal *goal, const gt_bounds_row *row, gt_text *out)
{
    const gt_solution *s = &row->solution;
    const gt_device_limits *device = &row->arch->limits;
    switch ((int)s->rule) {
    case GT_BY_SHARED:
        gt_text_add(out, "shared memory: a block takes %zu bytes, and an SM has %zu",
                    s->usage.static_shared + device->shared_reserved_per_block +
                        goal->shared_fixed + goal->shared_per_thread * goal->min_threads,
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
        if (s->unbounded.spill_bytes)
            gt_text_add(out, " (%zu with no bound)", s->unbounded.spill_bytes);
    }
}

static void say_misfit(const gt_bounds_goal *goal, const gt_bounds_row *row)
{
    const gt_solution *s = &row->solution;
    char words[GT_MESSAGE_SIZE];
    gt_text text = gt_text_in(words, sizeof words);
    describe_shortage(goal, row, &text);
    gt_text_add(&text, s->fewer_blocks || s->fewer_threads
                           ? ". What would fit:"
                           : ". Neither fewer blocks nor fewer threads alone would fit");
    if (s->fewer_blocks)
        gt_text_add(&text, " --min-blocks %u", s->fewer_blocks);
    if (s->fewer_threads)
        gt_text_add(&text, "%s --min-threads %u", s->fewer_blocks ? ", or" : "", s->fewer_threads);
    cli_say("%s on %s: %u x %u threads do not fit on an SM, for lack of %s", row->entry->label,
            row->arch->given, goal->min_blocks, goal->min_threads, words);
}

void cli_say_bounds_notes(const gt_bounds_goal *goal, const gt_bounds_row *rows, size_t count)
{
    const char *shown = NULL;
    for (const gt_bounds_row *row = rows; row < rows + count; row++) {
        const gt_solution *s = &row->solution;
        if (s->errors) {
            cli_show_compiler_log(s->errors, &shown);
            cli_say("%s on %s has no answer, because of the error above", row->entry->label,
                    row->arch->given);
        } else if (!s->max_threads) {
            say_misfit(goal, row);
        } else if (s->max_threads < s->launches_today) {
            cli_say("warning: %s on %s launches with up to %u threads a block today; with this "
                    "bound, more than %u will fail",
                    row->entry->label, row->arch->given, s->launches_today, s->max_threads);
        }
    }
}
