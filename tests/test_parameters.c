/* Expressions, the builds that constraints leave, and what symbols say about arguments. */
#include "base/random.h"
#include "binary/mangled.h"
#include "space/parameters.h"
#include "stand_in/scene.h"

#include <locale.h>
#include <stdlib.h>

static gt_parameters parameters;

/* Each list ends in NULL. */
static gridtune_status list(const char *const *given, const char *const *constraints)
{
    gt_parameters_free(&parameters);
    parameters = (gt_parameters){0};
    for (; *given; given++)
        GT_TRY(gt_parameters_add(&parameters, *given));
    for (; *constraints; constraints++)
        GT_TRY(gt_parameters_constrain(&parameters, *constraints));
    return gt_parameters_list_builds(&parameters);
}
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *label_of(uint32_t build)
{
    static char label[256];
    gt_text text = gt_text_in(label, sizeof label);
    gt_places places = gt_build_places(&parameters, build);
    gt_write_values(&parameters, &places, &text);
    return label;
}

static const char *up_to(const char *name, int last)
{
    char values[8192];
    gt_text text = gt_text_in(values, sizeof values);
    for (int i = 1; i <= last; i++)
        gt_text_add(&text, "%c%d", i == 1 ? '=' : ',', i);
    return format_text("%s%s", name, values);
}

TEST(expressions_mean_what_they_do_in_c)
{
    static const struct {
        const char *text;
        int value;
    } cases[] = {{"1 + 2 * N % 4", 3},
                 {"-N / 2", -3},
                 {"-N % 4", -3},
                 {"N - 2 - 1", 4},
                 {"1 < N == 1", 1},
                 {"N >= 7 && N > 7", 0},
                 {"1 || 0 && 0", 1},
                 {"!N + 1", 1},
                 {"N != 7 or not false", 1},
                 {"0 && 1 / 0", 0},
                 {"N || N % 0", 1},
                 {"min(N, 3) * max(2, N)", 21},
                 {"(1 < N) < 2\n&& true", 1},
                 {"2K / notes", 1024}};
    gt_bindings scope = {(gt_variable[]){{"N", 7}, {"notes", 2}}, 2};
    long double value;
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        assert_ok(gt_evaluate(cases[i].text, scope, true, &value));
        ck_assert_msg(value == cases[i].value, "%s gave %Lg", cases[i].text, value);
    }
    static const char *const wrong[] = {"", "N =", "N = 7", "N & 1", "(N", "min(N)", "NN", "N % 0"};
    for (size_t i = 0; i < GT_COUNT(wrong); i++)
        assert_status(gt_evaluate(wrong[i], scope, true, &value), GRIDTUNE_ERROR_INVALID);
}

TEST(the_baseline_has_the_earliest_values_that_meet_the_constraints)
{
    assert_ok(
        list(TEXTS("X=64, 16, 32", "T=float,double", "U=3,4,2"), TEXTS("X < 64 && X % U == 0")));
    ck_assert_uint_eq(parameters.build_count, 8);
    ck_assert_str_eq(label_of(0), "X=16,T=float,U=4");
    const char *last = format_text("%s", label_of(7));
    gt_make_baseline(&parameters, 7);
    ck_assert_str_eq(label_of(0), last);
}

/* A locale with nothing but a decimal comma, so that none need be installed. */
static void use_decimal_comma(void)
{
    const char *characters = write_scratch("characters", "CHARMAP\n<U002C> \\x2c\nEND CHARMAP\n");
    const char *source =
        write_scratch("source", "LC_NUMERIC\ndecimal_point \"<U002C>\"\n"
                                "thousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    run_program("localedef", "-c", "-f", characters, "-i", source, scratch_path("comma"), NULL);
    setenv("LOCPATH", scratch_path(""), 1);
    setlocale(LC_NUMERIC, "comma");
    ck_assert_str_eq(localeconv()->decimal_point, ",");
}

LOOP_TEST(numbers_mean_the_same_in_any_locale, 0, 2)
{
    if (_i)
        use_decimal_comma();
    assert_ok(list(TEXTS("X=0.5,0.1,0.05,4"), TEXTS("X <= 0.1 || X > min(3,5)")));
    ck_assert_uint_eq(parameters.build_count, 3);
    ck_assert_str_eq(label_of(0), "X=0.1");
    ck_assert_double_eq(gt_duration_ms("1.5s", 1), 1500);
}

/* NOLINTNEXTLINE(misc-no-recursion): to `depth`. */
static const char *random_expression(uint64_t *seed, int depth)
{
    static const char *const operands[] = {"A", "B", "C", "D", "0", "2", "3", "-5"};
    static const char *const operators[] = {"+",  "-",  "*",  "/",  "%", "<",
                                            ">=", "==", "!=", "&&", "||"};
    uint64_t choice = gt_random(seed) % (GT_COUNT(operators) + 2);
    if (depth == 0)
        return operands[gt_random(seed) % GT_COUNT(operands)];
    const char *left = random_expression(seed, depth - 1),
               *right = random_expression(seed, depth - 1);
    return choice < GT_COUNT(operators)
               ? format_text("(%s %s %s)", left, operators[choice], right)
               : format_text("%s(%s, %s)", choice % 2 ? "min" : "max", left, right);
}

/* Counts the combinations that meet the constraint, and checks that just those are builds. */
static uint32_t count_one_by_one(const char *constraint, bool is_listed)
{
    const gt_expression *expression;
    assert_ok(gt_parameters_read_expression(&parameters, constraint, &expression));
    uint32_t count = 0;
    for (unsigned combination = 0; combination < 5 * 5 * 5 * 5; combination++) {
        gt_places places = {{0}};
        gt_variable values[4];
        for (unsigned i = 0, digits = combination; i < 4; i++, digits /= 5)
            values[i].value = parameters.items[i].numbers[places.of[i] = digits % 5];
        if (!islessgreater(gt_expression_value(expression, values, true), 0))
            continue;
        count++;
        uint32_t build = 0;
        bool is_found = is_listed && gt_build_number(&parameters, &places, &build) == GRIDTUNE_OK;
        gt_places back = is_found ? gt_build_places(&parameters, build) : places;
        if (!is_found || memcmp(&back, &places, sizeof back) != 0)
            ck_abort_msg("%s holds for combination %u", constraint, combination);
    }
    return count;
}

TEST(the_builds_are_those_that_testing_every_combination_finds)
{
    uint64_t seed = 1;
    for (int i = 0; i < 300; i++) {
        const char *constraint = random_expression(&seed, 1 + i % 3);
        gridtune_status status =
            list(TEXTS("A=-7,-1,0,2,9", "B=1,2,4,8,16", "C=3,0,-3,5,6", "D=-9,-4,-3,-2,-1"),
                 TEXTS(constraint));
        ck_assert_msg(count_one_by_one(constraint, status == GRIDTUNE_OK) == parameters.build_count,
                      "%s", constraint);
    }
}

TEST(the_limit_applies_after_the_constraints)
{
    const char *const *thousands = TEXTS(up_to("A", 1000), up_to("B", 1000), up_to("C", 1000));
    assert_ok(list(thousands, TEXTS("A + C == 1001")));
    ck_assert_uint_eq(parameters.build_count, 1000000);
    assert_ok(list(thousands, TEXTS("A + B + C <= 100")));
    ck_assert_uint_eq(parameters.build_count, 100 * 99 * 98 / 6);
    assert_status(list(thousands, TEXTS("A <= 2")), GRIDTUNE_ERROR_TOO_LARGE);
}

TEST(bad_parameters_and_constraints_are_named)
{
    static const char *const cases[][3] = {{"A", "1", "NAME=VALUE"},
                                           {"A=1,,2", "1", "a value is"},
                                           {"A=1;2", "1", "a value is"},
                                           {"A=1\n#error", "1", "a value is"},
                                           {"A=8,010", "1", "given twice"},
                                           {"Z=2", "1", "Z is given twice"},
                                           {"A=float", "A == 1", "it may use numbers, Z and"},
                                           {"A=1", "0 <= A <= 5", "chains comparisons"},
                                           {"A=1", "not A > 2", "write not (...)"},
                                           {"A=1", "A > 1", "no values meet"},
                                           {"A=1", "1 / 0", "no values meet"}};
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        assert_status(list(TEXTS("Z=1", cases[i][0]), TEXTS(cases[i][1])), GRIDTUNE_ERROR_INVALID);
        assert_contains(gridtune_last_error(), cases[i][2]);
    }
}

TEST(a_symbol_gives_the_kinds_of_its_arguments_or_none)
{
    static const char *const cases[][2] = {
        {"_Z5scaleifPf", "sfp"},
        {"_Z1kPKfS0_PdS1_mb", "ppppuu"},
        {"_ZN1n1kIdLin4EEEvlPKT_S1_", "spf"},
        {"_Z1kP6__halfS_13__nv_bfloat16PS1_", "pfbp"},
        {"_Z1kN1n3boxIiLi2EEEPS1_S2_S1_PA4_f", "?pp?p"},
        {"_ZL1kPFiffEj", "pu"},
        {"_Z18gridtune_signatureIPFvmPKfS1_dEEvv", "uppf"},
        {"_Z1kv", ""},
        {"scale", ""},
        {"_Z1kIJifEEvDpT_", ""},
        {"_Z1kS5_", ""},
        {"_Z99k", ""},
    };
    for (size_t i = 0; i < GT_COUNT(cases); i++) {
        gt_argument_kinds kinds = gt_argument_kinds_of(cases[i][0]);
        char letters[16] = "";
        for (size_t k = 0; k < kinds.count; k++)
            letters[k] = "?psufb"[kinds.of[k]];
        ck_assert_str_eq(letters, cases[i][1]);
    }
}

static void count_trial(void *user, const gridtune_trial *trial)
{
    *(unsigned *)user += trial->samples > 0 && strstr(trial->config, "block_size_x=");
}

TEST(a_precompiled_kernel_reports_trials_and_can_be_released)
{
    scene *s = scene_new();
    unsigned searched = 0, stored = 0;
    s->tune_options.trial = count_trial;
    s->tune_options.user = &searched;
    scene_start(s);
    ck_assert_int_eq(gridtune_device(s->kernel), 0);
    assert_ok(scene_tune(s));
    ck_assert_uint_eq(searched, s->result.tried);
    gridtune_release(s->kernel);
    assert_ok(gridtune_register(s->tuner, &s->desc, &s->kernel));
    s->tune_options.user = &stored;
    assert_ok(scene_tune(s));
    ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_CACHED);
    ck_assert_uint_eq(stored, searched);
}

TEST(a_kernel_with_no_version_is_never_stored)
{
    scene *s = scene_new();
    s->desc.version = GRIDTUNE_NO_VERSION;
    for (int starts = 0; starts < 2; starts++) {
        scene_start(s);
        assert_ok(scene_tune(s));
        ck_assert_int_eq(s->result.outcome, GRIDTUNE_OUTCOME_TUNED);
    }
}
