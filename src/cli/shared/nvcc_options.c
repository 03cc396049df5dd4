#include "cli/shared/nvcc_options.h"

#include <string.h>

/* Lists of flags, each between spaces. */
static const char with_separate_value[] =
    " -I -D -U -O -isystem -include -std -ccbin -maxrregcount -rdc -fmad -ftz -prec-div -prec-sqrt"
    " -Werror -diag-suppress -Xcompiler -Xptxas -Xcudafe -Xcicc -optf --include-path"
    " --define-macro --undefine-macro --system-include --pre-include --std --compiler-bindir"
    " --maxrregcount --relocatable-device-code --fmad --ftz --prec-div --prec-sqrt --Werror"
    " --diag-suppress --compiler-options --ptxas-options --options-file --default-stream ";
static const char long_switches[] =
    " --use_fast_math --expt-relaxed-constexpr --expt-extended-lambda --extended-lambda --restrict"
    " --generate-line-info --device-debug --extra-device-vectorization --disable-warnings ";
static const char choosing_the_target[] =
    " -arch -gencode -code --gpu-architecture --generate-code --gpu-code ";

static bool is_listed(const char *list, const char *word)
{
    char padded[64];
    snprintf(padded, sizeof padded, " %.*s ", (int)strcspn(word, "= "), word);
    return strstr(list, padded) != NULL;
}

static bool is_for_nvcc(const char *word)
{
    if (word[0] != '-' || !word[1])
        return false;
    if (word[1] == '-')
        return is_listed(with_separate_value, word) || is_listed(long_switches, word);
    return word[1] != 'h' && (word[1] != 'o' || is_listed(with_separate_value, word));
}

/* Moves nvcc's flags out of argv. Reports one that cannot be passed on, and returns false. */
static bool take_nvcc_flags(const cli_syntax *syntax, int *argc, char **argv,
                            gt_toolchain *toolchain)
{
    const char **flags = gt_must_array(toolchain->heap, (size_t)*argc, sizeof *flags);
    toolchain->flags = flags;
    int kept = 1;
    bool past_dashes = false;
    for (int i = 1; i < *argc; i++) {
        char *word = argv[i];
        if (is_listed(choosing_the_target, word))
            return cli_fail(false, "choose the architecture with --arch, not '%s'", word);
        if (!past_dashes && strcmp(word, "--") == 0) {
            past_dashes = true;
        } else if (past_dashes || is_for_nvcc(word)) {
            flags[toolchain->flag_count++] = word;
            if (strchr(word, '=') || !is_listed(with_separate_value, word))
                continue;
            if (++i == *argc)
                return cli_fail(false, "%s needs a value", word);
            flags[toolchain->flag_count++] = argv[i];
        } else {
            argv[kept++] = word;
            if (cli_option_awaiting_value(syntax, word) && i + 1 < *argc)
                argv[kept++] = argv[++i];
        }
    }
    *argc = kept;
    argv[kept] = NULL;
    return true;
}

int cli_parse_with_nvcc(const cli_syntax *syntax, int argc, char **argv, void *request,
                        gt_toolchain *toolchain, char ***operands)
{
    if (!take_nvcc_flags(syntax, &argc, argv, toolchain))
        return CLI_USAGE;
    return cli_parse(syntax, argc, argv, request, operands);
}

bool cli_is_source_name(const char *name)
{
    static const char *const endings[] = {".cu",  ".cuh", ".h",  ".hh",  ".hpp", ".hxx",
                                          ".inl", ".c",   ".cc", ".cpp", ".cxx"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < GT_COUNT(endings); i++)
        if (strcasecmp(ending, endings[i]) == 0)
            return true;
    return false;
}

void cli_show_compiler_log(const char *log, const char **last)
{
    if (!*last || strcmp(log, *last) != 0)
        fputs(log, stderr);
    *last = log;
}

int cli_compile(gt_toolchain *toolchain, gt_job *jobs, size_t count)
{
    if (gt_run_jobs(toolchain, jobs, count) != GRIDTUNE_OK)
        return cli_fail(CLI_FAILED, "%s", gridtune_last_error());
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].state == GT_JOB_WAITING)
            return cli_fail(CLI_FAILED, "interrupted");
        if (jobs[i].state == GT_JOB_FAILED) {
            fputs(jobs[i].log, stderr);
            return cli_fail(CLI_FAILED, "%s does not compile", toolchain->source);
        }
    }
    return CLI_DONE;
}

int cli_find_kernel(gt_heap *heap, const gt_ptx *ptx, const char *name, const gt_ptx_entry **entry)
{
    if (gt_ptx_find(heap, ptx, name, entry) == GRIDTUNE_OK)
        return CLI_DONE;
    return cli_fail(ptx->count || name ? CLI_USAGE : CLI_FAILED, "%s", gridtune_last_error());
}

size_t cli_split(gt_heap *heap, const char *text, const char ***pieces)
{
    char *rest = gt_must_copy(heap, text, strlen(text));
    size_t count = 0;
    for (*pieces = NULL; rest; count++) {
        *pieces = gt_must_grow(heap, *pieces, count, sizeof **pieces);
        (*pieces)[count] = strsep(&rest, ",");
    }
    return count;
}
