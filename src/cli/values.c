#include "cli/values.h"

#include "events/limits.h"
#include "events/sampling.h"
#include "perfdata/format.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    const char *name;
    double value;
} Unit;

/* A number above 0 and one of the units, which end with a NULL name. */
static bool parse_quantity(const char *text, const Unit *units, double most, double *quantity)
{
    char *suffix;
    double number = g_ascii_strtod(text, &suffix);
    for (const Unit *unit = units; unit->name; unit++) {
        *quantity = number * unit->value;
        if (g_ascii_strcasecmp(suffix, unit->name) == 0)
            return *quantity >= 1 && *quantity <= most;
    }
    return false;
}

bool option_frequency(void *field, const char *value, GError **error)
{
    *(uint64_t *)field = UINT64_MAX;
    return g_str_equal(value, "max") || option_number(value, 1, INT32_MAX, field, error);
}

bool option_period(void *field, const char *value, GError **error)
{
    return option_number(value, 1, INT64_MAX, field, error);
}

bool option_size(void *field, const char *value, GError **error)
{
    static const Unit units[] = {{"", 1},        {"B", 1},       {"K", 1 << 10},
                                 {"M", 1 << 20}, {"G", 1 << 30}, {0}};
    double bytes;
    if (!parse_quantity(value, units, 1e15, &bytes))
        return error_set(error, "'%s' is not a size such as 500M or 2G", value);
    *(uint64_t *)field = (uint64_t)bytes;
    return true;
}

bool option_ring_size(void *field, const char *value, GError **error)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const Unit units[] = {{"", (double)page}, {"B", 1},       {"K", 1 << 10},
                          {"M", 1 << 20},     {"G", 1 << 30}, {0}};
    /* What follows a comma sizes perf's rings for hardware traces. */
    g_autofree char *first = g_strndup(value, strcspn(value, ","));
    double bytes;
    if (!parse_quantity(first, units, 1 << 30, &bytes))
        return error_set(error, "'%s' is not a number of pages, or a size up to 1G such as 8M",
                         value);
    size_t size = page;
    while ((double)size < bytes)
        size *= 2;
    *(size_t *)field = size;
    return true;
}

bool option_clock(void *field, const char *value, GError **error)
{
    static const struct {
        clockid_t id;
        const char *names[3];
    } clocks[] = {
        {CLOCK_REALTIME, {"realtime", "real", G_STRINGIFY(CLOCK_REALTIME)}},
        {CLOCK_MONOTONIC, {"monotonic", "mono", G_STRINGIFY(CLOCK_MONOTONIC)}},
        {CLOCK_MONOTONIC_RAW, {"monotonic_raw", "raw", G_STRINGIFY(CLOCK_MONOTONIC_RAW)}},
        {CLOCK_BOOTTIME, {"boottime", "boot", G_STRINGIFY(CLOCK_BOOTTIME)}},
        {CLOCK_TAI, {"tai", "tai", G_STRINGIFY(CLOCK_TAI)}},
    };
    g_autofree char *lower = g_ascii_strdown(value, -1);
    const char *name = g_str_has_prefix(lower, "clock_") ? lower + strlen("clock_") : lower;
    for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++) {
        *(clockid_t *)field = clocks[i].id;
        for (size_t j = 0; j < G_N_ELEMENTS(clocks[i].names); j++) {
            if (g_str_equal(name, clocks[i].names[j]))
                return true;
        }
    }
    return error_set(error,
                     "there is no clock '%s'; use monotonic, monotonic_raw, realtime, "
                     "boottime or tai",
                     value);
}

bool option_duration(void *field, const char *value, GError **error)
{
    static const Unit units[] = {{"", 1e6},   {"us", 1},     {"ms", 1e3}, {"s", 1e6},
                                 {"m", 60e6}, {"h", 3600e6}, {0}};
    double microseconds;
    if (!parse_quantity(value, units, 1e15, &microseconds))
        return error_set(error, "'%s' is not a time such as 10, 2.5s, 500ms or 5m", value);
    *(int64_t *)field = (int64_t)microseconds;
    return true;
}

bool option_delay(void *field, const char *value, GError **error)
{
    int64_t milliseconds;
    if (!g_ascii_string_to_signed(value, 10, -1, INT32_MAX, &milliseconds, NULL))
        return error_set(error, "'%s' is not a number of milliseconds", value);
    *(int64_t *)field = milliseconds * 1000;
    return true;
}

bool option_cpus(void *field, const char *value, GError **error)
{
    GArray **cpus = field;
    if (!*cpus)
        *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    return limits_parse_cpu_list(value, *cpus) ||
           error_set(error, "'%s' is not a list of CPUs such as 0,2-3", value);
}

bool option_signal(void *field, const char *value, GError **error)
{
    g_autofree char *upper = g_ascii_strup(value, -1);
    const char *name = g_str_has_prefix(upper, "SIG") ? upper + strlen("SIG") : upper;
    uint64_t number = 0;
    g_ascii_string_to_unsigned(name, 10, 1, (uint64_t)SIGRTMAX, &number, NULL);
    for (int known = 1; known < SIGRTMIN && !number; known++)
        number = g_strcmp0(sigabbrev_np(known), name) == 0 ? (uint64_t)known : 0;
    *(int *)field = (int)number;
    if (!number || number == SIGKILL || number == SIGSTOP || number == SIGCHLD)
        return error_set(error, "'%s' is not a signal that can be used; try USR2", value);
    return true;
}

bool option_branches(void *field, const char *value, GError **error)
{
    /* By bit. */
    static const char *const names[] = {
        "u",        "k",         "hv",        "any",      "any_call", "any_ret", "ind_call",
        "abort_tx", "in_tx",     "no_tx",     "cond",     "stack",    "ind_jmp", "call",
        "no_flags", "no_cycles", "save_type", "hw_index", "priv",     NULL,
    };
    uint64_t *kinds = field;
    g_auto(GStrv) words = g_strsplit(value ? value : "", ",", 0);
    for (char **word = words; *word; word++) {
        size_t bit = 0;
        while (names[bit] && !g_str_equal(names[bit], *word))
            bit++;
        if (!names[bit]) {
            g_autofree char *known = g_strjoinv(", ", (char **)names);
            return error_set(error, "there is no kind of branch '%s'; the kinds are %s", *word,
                             known);
        }
        *kinds |= UINT64_C(1) << bit;
    }
    if (!(*kinds & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        *kinds |= PERF_SAMPLE_BRANCH_ANY;
    return true;
}

bool option_task_ids(void *field, const char *value, GError **error)
{
    GArray **ids = field;
    if (!*ids)
        *ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    /* pgrep and pidof put white space between ids. */
    g_auto(GStrv) words = g_strsplit_set(value, ", \n", 0);
    for (char **word = words; *word; word++) {
        uint64_t number;
        if (!**word)
            continue;
        if (!option_number(*word, 1, INT32_MAX, &number, error))
            return false;
        int32_t id = (int32_t)number;
        g_array_append_val(*ids, id);
    }
    return (*ids)->len > 0 || error_set(error, "the list of ids is empty; is the program running?");
}

bool option_stack_size(void *field, const char *value, GError **error)
{
    uint64_t size;
    if (!option_number(value, 1, LARGEST_STACK_COPY + 8, &size, error))
        return false;
    *(uint32_t *)field = (uint32_t)MIN((size + 7) / 8 * 8, LARGEST_STACK_COPY);
    return true;
}

bool option_call_graph(void *field, const char *value, GError **error)
{
    static const struct {
        const char *name;
        CallGraphMode mode;
        KernelUnwinding kernel_unwinding;
    } modes[] = {
        {"auto", CALL_GRAPH_DWARF},
        {"bpf", CALL_GRAPH_DWARF, KERNEL_UNWINDING_REQUIRED},
        {"bpf+dwarf", CALL_GRAPH_DWARF, KERNEL_UNWINDING_BESIDE_COPIES},
        {"dwarf", CALL_GRAPH_DWARF, KERNEL_UNWINDING_NEVER},
        {"fp", CALL_GRAPH_FRAME_POINTER},
        {"lbr", CALL_GRAPH_BRANCHES},
        {"none", CALL_GRAPH_NONE},
    };
    SamplingRequest *request = field;
    request->stack_copy_size = 0;
    request->call_graph_given = !g_str_equal(value, "auto");
    if (g_str_has_prefix(value, "dwarf,")) {
        if (!option_stack_size(&request->stack_copy_size, value + strlen("dwarf,"), error))
            return false;
        value = "dwarf";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        request->call_graph = modes[i].mode;
        request->kernel_unwinding = modes[i].kernel_unwinding;
        if (g_str_equal(value, modes[i].name))
            return true;
    }
    return error_set(
        error, "sonde has no method '%s'; use auto, bpf, dwarf[,SIZE], fp, lbr or none", value);
}
