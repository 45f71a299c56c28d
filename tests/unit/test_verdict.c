/* Seeded simulations of the statistics behind `sonde diff`, and the names that it matches by. */
#include "unit.h"

#include "query/matching.h"

#include <math.h>

enum {
    ROUNDS = 1000,
    MOST_ROWS = 500,
    TARGET_SAMPLES = 1000,
    SEED = 20240229,
};

/* The first function takes 1,000 samples at the usual rate, and the Nth an Nth of that. */
typedef struct {
    const char *name;
    uint32_t rows;
    uint32_t runs[SIDE_COUNT];
    double old_period;    /* In usual periods; 0 for 1. */
    bool weights_vary;    /* One sample in ten weighs ten times the others. */
    double run_noise;     /* Of all functions together, as a relative deviation. */
    double row_noise;     /* Of each on its own. */
    double one_row_noise; /* Of the fifth alone. */
} Scene;

typedef struct {
    double any_verdict;
    double target_slower;
    double target_covered;
} Rates;

static double normal(GRand *random)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * M_PI * g_rand_double(random));
}

/* Exact where the skew matters. */
static double poisson(GRand *random, double mean)
{
    if (mean > 200)
        return round(mean + sqrt(mean) * normal(random));
    double left = g_rand_double(random);
    double chance = exp(-mean);
    uint32_t count = 0;
    while (left > chance && chance > 0) {
        left -= chance;
        chance *= mean / ++count;
    }
    return count;
}

static Weighing sample(GRand *random, const Scene *scene, double cost, double period)
{
    double light = scene->weights_vary ? period / 1.9 : period;
    double heavies = scene->weights_vary ? poisson(random, 0.1 * cost / period) : 0;
    double lights = poisson(random, (scene->weights_vary ? 0.9 : 1) * cost / period);
    return (Weighing){(uint64_t)(lights + heavies), light * (lights + 10 * heavies),
                      light * light * (lights + 100 * heavies)};
}

/* The last contrast is of the whole. */
static void simulate_run(GRand *random, const Scene *scene, Contrast *contrasts, Side side,
                         double period, double slowdown)
{
    double pace = exp(scene->run_noise * normal(random));
    Weighing whole = {0};
    for (uint32_t row = 0; row < scene->rows; row++) {
        double noise = row == 4 ? scene->row_noise + scene->one_row_noise : scene->row_noise;
        double cost = pace * (row ? 1 : slowdown) * TARGET_SAMPLES / (row + 1);
        Weighing run =
            sample(random, scene, noise > 0 ? cost * exp(noise * normal(random)) : cost, period);
        series_add_run(&contrasts[row].series[side], run);
        weighing_add(&whole, run);
    }
    series_add_run(&contrasts[scene->rows].series[side], whole);
}

static Rates simulate(const Scene *scene, double slowdown)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    Trial trials[] = {{scene->runs[SIDE_OLD], scene->old_period > 0 ? scene->old_period : 1},
                      {scene->runs[SIDE_NEW], 1}};
    Rates rates = {0};
    for (int round = 0; round < ROUNDS; round++) {
        Contrast contrasts[MOST_ROWS + 1] = {0};
        Contrast *pointers[MOST_ROWS + 1];
        for (Side side = 0; side < SIDE_COUNT; side++) {
            for (uint32_t run = 0; run < trials[side].runs; run++)
                simulate_run(random, scene, contrasts, side, trials[side].grain,
                             side == SIDE_NEW ? slowdown : 1);
        }
        for (uint32_t row = 0; row <= scene->rows; row++)
            pointers[row] = &contrasts[row];
        contrasts_judge(pointers, scene->rows + 1, trials, 1);
        bool any = false;
        for (uint32_t row = 0; row <= scene->rows; row++)
            any |= contrasts[row].verdict != VERDICT_CANNOT_TELL;
        rates.any_verdict += any;
        rates.target_slower += contrasts[0].verdict == VERDICT_SLOWER;
        rates.target_covered += contrasts[0].low <= slowdown && slowdown <= contrasts[0].high;
    }
    return (Rates){rates.any_verdict / ROUNDS, rates.target_slower / ROUNDS,
                   rates.target_covered / ROUNDS};
}

static void identical_programs_raise_at_most_5_percent_false_alarms(void **state)
{
    static const Scene scenes[] = {
        {"one function", 1, {1, 1}},
        {"a few functions", 5, {1, 1}},
        {"a long tail", MOST_ROWS, {1, 1}},
        {"a coarse old recording", 100, {1, 1}, .old_period = 40},
        {"a fine old recording", 100, {1, 1}, .old_period = 0.025},
        {"varying weights", 100, {1, 1}, .weights_vary = true},
        {"steady repeats", 30, {3, 3}},
        {"a noisy machine, 2 runs", 30, {2, 2}, .run_noise = 0.1},
        {"a noisy machine, 3 runs", 30, {3, 3}, .run_noise = 0.1},
        {"a noisy machine, 10 runs", 30, {10, 10}, .run_noise = 0.1},
        {"a noisy machine, 5 runs and 1", 30, {5, 1}, .run_noise = 0.1},
        {"a noisy machine, 2 runs and 8", 30, {2, 8}, .run_noise = 0.1},
        {"a noisy machine and one function", 1, {3, 3}, .run_noise = 0.1},
        {"noisy functions", 30, {3, 3}, .row_noise = 0.15},
        {"one noisy function, 2 runs", 30, {2, 2}, .one_row_noise = 0.3},
        {"one noisy function, 3 runs", 30, {3, 3}, .one_row_noise = 0.3},
    };
    double worst = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
        double rate = simulate(&scenes[i], 1).any_verdict;
        print_message("# %s: %.1f%% false alarms\n", scenes[i].name, 100 * rate);
        worst = MAX(worst, rate);
    }
    assert_true(worst <= 0.05);
}

static void a_30_percent_slowdown_is_found_95_percent_of_the_time(void **state)
{
    static const Scene scenes[] = {
        {"a few functions", 5, {1, 1}},
        {"a long tail", MOST_ROWS, {1, 1}},
        {"a fine old recording", 100, {1, 1}, .old_period = 0.25},
        {"2 runs", 30, {2, 2}},
        {"3 runs", 30, {3, 3}},
        {"a noisy machine, 5 runs", 30, {5, 5}, .run_noise = 0.03},
    };
    double worst = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(scenes); i++) {
        Rates rates = simulate(&scenes[i], 1.3);
        print_message("# %s: %.1f%% found\n", scenes[i].name, 100 * rates.target_slower);
        worst = MIN(worst, MIN(rates.target_slower, rates.target_covered));
    }
    assert_true(worst >= 0.95);
}

/* Every run of a side is exactly alike. */
static Contrast judge_counts(uint32_t runs, uint64_t old, double old_period, uint64_t new)
{
    Contrast contrast = {0};
    for (uint32_t run = 0; run < runs; run++) {
        double weight = (double)old * old_period;
        series_add_run(&contrast.series[SIDE_OLD], (Weighing){old, weight, weight * old_period});
        series_add_run(&contrast.series[SIDE_NEW], (Weighing){new, (double)new, (double)new});
    }
    contrasts_judge(&(Contrast *){&contrast}, 1, (Trial[]){{runs, old_period}, {runs, 1}}, 1);
    return contrast;
}

static void repeats_never_claim_less_noise_than_sampling(void **state)
{
    Contrast repeated = judge_counts(4, 100, 1, 105);
    Contrast pooled = judge_counts(1, 400, 1, 420);
    assert_int_equal(repeated.verdict, VERDICT_CANNOT_TELL);
    assert_true(repeated.low <= pooled.low && repeated.high >= pooled.high);
}

static void an_empty_side_may_hide_what_its_rate_cannot_see(void **state)
{
    assert_int_equal(judge_counts(1, 0, 1, 50).verdict, VERDICT_SLOWER);
    assert_int_equal(judge_counts(1, 50, 1, 0).verdict, VERDICT_FASTER);
    assert_int_equal(judge_counts(1, 0, 100, 50).verdict, VERDICT_CANNOT_TELL);
    assert_int_equal(judge_counts(1, 0, 1, 3).verdict, VERDICT_CANNOT_TELL);
    assert_int_equal(judge_counts(3, 0, 1, 0).verdict, VERDICT_CANNOT_TELL);
}

static void names_lose_only_what_the_compiler_added(void **state)
{
    static const char *const cases[][2] = {
        {"parse.constprop.0.isra.0", "parse"},
        {"parse.part.12.cold", "parse"},
        {"parse.cold.1", "parse"},
        {"parse.llvm.1234567890123", "parse"},
        {"parse.lto_priv.0", "parse"},
        {"nested.3", "nested"},
        {"_ZN3app5parseEi.isra.0", "app::parse"},
        {"_ZN3app5parse17h0123456789abcdefE.llvm.42", "app::parse"},
        {"app::parse::h0123456789abcdef", "app::parse"},
        {"app::hash", "app::hash"},
        {"main.part", "main.part"},
        {"main.init.0", "main.init.0"},
        {".cold", ".cold"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *plain = plain_function_name(cases[i][0]);
        assert_string_equal(plain, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identical_programs_raise_at_most_5_percent_false_alarms),
        cmocka_unit_test(a_30_percent_slowdown_is_found_95_percent_of_the_time),
        cmocka_unit_test(repeats_never_claim_less_noise_than_sampling),
        cmocka_unit_test(an_empty_side_may_hide_what_its_rate_cannot_see),
        cmocka_unit_test(names_lose_only_what_the_compiler_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
