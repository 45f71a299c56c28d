#include "unit.h"

#include "events/sampling.h"
#include "perfdata/attr.h"

#include <errno.h>

static const SamplingRequest usual = {
    .fastest = 100000,
    .call_graph = CALL_GRAPH_DWARF,
    .stack_copy_size = 8192,
    .registers = 0xff,
    .clock = CLOCK_MONOTONIC,
};

static GPtrArray *parse(const char *events)
{
    GPtrArray *specs = event_specs_new();
    assert_true(event_specs_parse(specs, events, NULL));
    return specs;
}

static void an_event_is_sampled_at_999_hertz(void **state)
{
    g_autoptr(GPtrArray) specs = parse("cycles");
    struct perf_event_attr attr = sampling_attr(&usual, specs, 0, (Concessions){0});
    assert_true(attr.freq);
    assert_int_equal(attr.sample_freq, 999);
}

static void an_ordinary_user_keeps_cycles(void **state)
{
    g_autoptr(GPtrArray) specs = parse("cycles");
    Concessions concessions = {0};
    struct perf_event_attr attr = sampling_attr(&usual, specs, 0, concessions);
    assert_true(concessions_extend(&concessions, event_spec_at(specs, 0), &attr, EACCES));
    attr = sampling_attr(&usual, specs, 0, concessions);
    g_autofree char *name = attr_name(&attr);
    assert_string_equal(name, "cycles:u");
    assert_true(attr.exclude_callchain_kernel);
}

static void concessions_come_to_an_end(void **state)
{
    g_autoptr(GPtrArray) specs = parse("cycles");
    const int causes[] = {ENOENT, EOPNOTSUPP, EBUSY, ENODEV, EINVAL, EPERM, ENOSPC};
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        Concessions concessions = {0};
        for (int tries = 0;; tries++) {
            assert_in_range(tries, 0, 3);
            struct perf_event_attr attr = sampling_attr(&usual, specs, 0, concessions);
            if (!concessions_extend(&concessions, event_spec_at(specs, 0), &attr, causes[i]))
                break;
        }
    }
}

static void an_unknown_cpu_falls_back_to_frame_pointers(void **state)
{
    g_autoptr(GPtrArray) specs = parse("cycles");
    SamplingRequest request = usual;
    request.registers = 0;
    struct perf_event_attr attr = sampling_attr(&request, specs, 0, (Concessions){0});
    assert_true(attr.sample_type & PERF_SAMPLE_CALLCHAIN);
    assert_false(attr.sample_type & PERF_SAMPLE_STACK_USER);
    assert_false(attr.exclude_callchain_user);
}

static void the_stored_attribute_is_small_and_has_no_stack(void **state)
{
    g_autoptr(GPtrArray) specs = parse("cycles");
    struct perf_event_attr sampled = sampling_attr(&usual, specs, 0, (Concessions){0});
    struct perf_event_attr stored = sampling_stored_attr(&sampled, true);
    assert_false(stored.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER));
    assert_int_equal(attr_smallest_size(&stored), PERF_ATTR_SIZE_VER3);
}

static void copies_and_rings_fit_each_other(void **state)
{
    assert_int_equal(sampling_stack_copy_size(0, 4 << 20), LARGEST_STACK_COPY);
    assert_in_range(sampling_stack_copy_size(0, 256 << 10), 33 << 10, 40 << 10);
    assert_in_range(sampling_stack_copy_size(64000, 16 << 10), 8, 4 << 10);
    g_autoptr(GPtrArray) specs = parse("cycles");
    SamplingRequest request = usual;
    request.frequency = 20000;
    request.stack_copy_size = 0;
    assert_in_range(64 * sampling_ring_size(&request, specs, 64), 64 << 20, 256 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_is_sampled_at_999_hertz),
        cmocka_unit_test(an_ordinary_user_keeps_cycles),
        cmocka_unit_test(concessions_come_to_an_end),
        cmocka_unit_test(an_unknown_cpu_falls_back_to_frame_pointers),
        cmocka_unit_test(the_stored_attribute_is_small_and_has_no_stack),
        cmocka_unit_test(copies_and_rings_fit_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
