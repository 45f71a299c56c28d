#include "unit.h"

#include "events/sampling.h"
#include "perfdata/attr.h"

#include <errno.h>

static const Allowance everything = {true, true, true, true};
static const SamplingRequest usual = {
    .frequency = 999,
    .call_graph = CALL_GRAPH_DWARF,
    .stack_copy_size = 8192,
    .registers = 0xff,
    .clock = CLOCK_MONOTONIC,
};

static void assert_name(const struct perf_event_attr *attr, const char *expected)
{
    g_autofree char *name = attr_name(attr);
    assert_string_equal(name, expected);
}

static void cycles_come_first(void **state)
{
    struct perf_event_attr attr = sampling_attr(&usual, everything);
    assert_name(&attr, "cycles");
    assert_true(attr.freq);
    assert_int_equal(attr.sample_freq, 999);
}

static void an_ordinary_user_keeps_cycles(void **state)
{
    Allowance allowance = everything;
    assert_true(allowance_reduce(&allowance, EACCES));
    struct perf_event_attr attr = sampling_attr(&usual, allowance);
    assert_name(&attr, "cycles:u");
    assert_true(attr.exclude_callchain_kernel);
}

static void any_lasting_failure_leads_to_the_clock(void **state)
{
    const int causes[] = {ENOENT, EOPNOTSUPP, EBUSY, ENODEV, EINVAL, EPERM, ENOSPC};
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        Allowance allowance = everything;
        while (allowance.cycles)
            assert_true(allowance_reduce(&allowance, causes[i]));
        struct perf_event_attr attr = sampling_attr(&usual, allowance);
        assert_name(&attr, "cpu-clock");
        int tries = 0;
        while (allowance_reduce(&allowance, causes[i]))
            assert_in_range(++tries, 1, 3);
    }
}

static void the_stored_attribute_is_small_and_has_no_stack(void **state)
{
    struct perf_event_attr sampled = sampling_attr(&usual, everything);
    struct perf_event_attr stored = sampling_stored_attr(&sampled);
    assert_false(stored.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER));
    assert_int_equal(attr_smallest_size(&stored), PERF_ATTR_SIZE_VER3);
}

static void copies_and_rings_fit_each_other(void **state)
{
    assert_int_equal(sampling_stack_copy_size(0, 4 << 20), LARGEST_STACK_COPY);
    assert_in_range(sampling_stack_copy_size(0, 256 << 10), 33 << 10, 40 << 10);
    assert_in_range(sampling_stack_copy_size(64000, 16 << 10), 8, 4 << 10);
    SamplingRequest request = {.frequency = 20000, .call_graph = CALL_GRAPH_DWARF};
    assert_in_range(64 * sampling_ring_size(&request, 64), 64 << 20, 256 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cycles_come_first),
        cmocka_unit_test(an_ordinary_user_keeps_cycles),
        cmocka_unit_test(any_lasting_failure_leads_to_the_clock),
        cmocka_unit_test(the_stored_attribute_is_small_and_has_no_stack),
        cmocka_unit_test(copies_and_rings_fit_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
