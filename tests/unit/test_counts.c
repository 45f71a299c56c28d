/* Scaling and derived figures, which a machine without hardware counters cannot show. */
#include "unit.h"

#include "events/figures.h"

/* The figure of the last event, when each has the count at its place in `values`. */
static Figure last_figure(const char *events, const double values[static 4])
{
    g_autoptr(GPtrArray) specs = event_specs_new();
    assert_true(event_specs_parse(specs, events, NULL));
    g_assert(specs->len <= 4);
    CountTable table;
    count_table_init(&table, specs, COUNTS_IN_TOTAL);
    CountPlace *place = count_table_place(&table, count_table_add_place(&table, -1, NULL));
    for (guint i = 0; i < specs->len; i++)
        count_add(&place->counts[i], (Reading){values[i], 1, 1});
    mean_add(&table.elapsed_ns, 1e9);
    Figure figure = figure_derive(&table, place, specs->len - 1);
    count_table_clear(&table);
    return figure;
}

static void figures_are_perfs(void **state)
{
    static const struct {
        const char *events;
        double values[4];
        double figure;
        const char *unit;
    } cases[] = {
        {"task-clock", {2.5e9}, 2.5, "CPUs utilized"},
        {"task-clock,cycles", {2e9, 7e9}, 3.5, "GHz"},
        {"cpu-clock,branches", {2e9, 7e6}, 3.5, "M/sec"},
        {"cycles,instructions", {400, 600}, 1.5, "insn per cycle"},
        {"branches,branch-misses", {400, 10}, 2.5, "of all branches"},
        {"cache-references,cache-misses", {400, 100}, 25, "of all cache refs"},
        {"L1-dcache-loads,LLC-loads,LLC-load-misses", {9, 40, 10}, 25, "of all LL-cache accesses"},
        {"cycles:k,cycles:u,instructions:u", {100, 300, 600}, 2, "insn per cycle"},
        {"cycles,{cycles,instructions}", {100, 300, 600}, 2, "insn per cycle"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Figure figure = last_figure(cases[i].events, cases[i].values);
        assert_non_null(figure.unit);
        assert_string_equal(figure.unit, cases[i].unit);
        assert_float_equal(figure.value, cases[i].figure, 1e-6);
    }
}

static void unlike_counts_make_no_figure(void **state)
{
    assert_null(last_figure("cycles:k,instructions:u", (double[4]){100, 600}).unit);
    assert_null(last_figure("cycles,instructions", (double[4]){0, 600}).unit);
}

static void each_cpu_is_scaled_by_its_own_share(void **state)
{
    Reading sum = {0};
    reading_add_scaled(&sum, (Reading){100, 1000, 250});
    reading_add_scaled(&sum, (Reading){50, 1000, 1000});
    Count count = {0};
    count_add(&count, sum);
    assert_float_equal(count.value.mean, 450, 1e-6);
    assert_float_equal(count_running_percent(&count), 62.5, 1e-6);
}

static void moving_between_core_types_is_not_multiplexing(void **state)
{
    Reading task = {0}, sum = {0};
    reading_add_core_type(&task, (Reading){900, 1000, 300});
    reading_add_core_type(&task, (Reading){700, 1000, 700});
    reading_add_scaled(&sum, task);
    assert_float_equal(sum.value, 1600, 1e-6);
    assert_float_equal(sum.running_ns, sum.enabled_ns, 1e-6);
}

static void an_event_that_never_had_a_counter_has_no_value(void **state)
{
    Count count = {0};
    count_add(&count, (Reading){0, 1000, 0});
    assert_int_equal(count.value.count, 0);
    count_add(&count, (Reading){80, 1000, 1000});
    assert_float_equal(count.value.mean, 80, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_are_perfs),
        cmocka_unit_test(unlike_counts_make_no_figure),
        cmocka_unit_test(each_cpu_is_scaled_by_its_own_share),
        cmocka_unit_test(moving_between_core_types_is_not_multiplexing),
        cmocka_unit_test(an_event_that_never_had_a_counter_has_no_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
