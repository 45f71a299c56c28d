#include "events/figures.h"

typedef struct {
    uint32_t type;
    uint32_t config;
} Kind;

#define HARDWARE(name)                                                                             \
    {                                                                                              \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name                                                   \
    }
#define CACHE(name, result)                                                                        \
    {                                                                                              \
        PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##name | PERF_COUNT_HW_CACHE_OP_READ << 8 |        \
                                PERF_COUNT_HW_CACHE_RESULT_##result << 16                          \
    }
#define MISS_RATE(name, words)                                                                     \
    {                                                                                              \
        CACHE(name, MISS), CACHE(name, ACCESS), "of all " words " accesses", true                  \
    }

static const Kind CYCLES = HARDWARE(CPU_CYCLES);
static const Kind CLOCK = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};

static const struct {
    Kind kind;
    Kind divisor;
    const char *unit;
    bool is_percent;
} ratios[] = {
    {HARDWARE(INSTRUCTIONS), HARDWARE(CPU_CYCLES), "insn per cycle", false},
    {HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS), "of all branches", true},
    {HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES), "of all cache refs", true},
    {HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES), "frontend cycles idle", true},
    {HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES), "backend cycles idle", true},
    MISS_RATE(L1D, "L1-dcache"),
    MISS_RATE(L1I, "L1-icache"),
    MISS_RATE(LL, "LL-cache"),
    MISS_RATE(DTLB, "dTLB cache"),
    MISS_RATE(ITLB, "iTLB cache"),
};

/* The top half of a generic event's config names its PMU. Both clocks are of one kind. */
static bool is_kind(const CountedEvent *event, Kind kind)
{
    const EventEncoding *encoding = event_spec_encoding(event->spec, 0);
    bool is_task_clock =
        encoding->type == PERF_TYPE_SOFTWARE && encoding->config == PERF_COUNT_SW_TASK_CLOCK;
    return encoding->type == kind.type &&
           (is_task_clock ? CLOCK.config : (uint32_t)encoding->config) == kind.config;
}

static unsigned excluded_modes(const CountedEvent *event)
{
    const struct perf_event_attr *attr = &event->spec->attr;
    return (unsigned)(attr->exclude_user | (attr->exclude_kernel || event->user_only) << 1);
}

static bool covers_the_same(const CountedEvent *one, const CountedEvent *other)
{
    return excluded_modes(one) == excluded_modes(other) &&
           one->spec->encodings->len == other->spec->encodings->len &&
           event_spec_encoding(one->spec, 0)->config >> 32 ==
               event_spec_encoding(other->spec, 0)->config >> 32;
}

/* The count of that kind to divide by, or 0. The search starts at the event's own group, whose
 * members were counted over the very same time. */
static double find_divisor(const CountTable *table, const CountPlace *place, guint index, Kind kind)
{
    const CountedEvent *event = &table->events[index];
    while (table->events[index].spec->group_size == 0)
        index--;
    for (guint step = 0; step < table->event_count; step++) {
        guint i = (index + step) % table->event_count;
        const CountedEvent *other = &table->events[i];
        /* A clock runs in every mode, whatever its modifiers say. */
        if (is_kind(other, kind) && place->counts[i].value.count &&
            g_strcmp0(event->cgroup, other->cgroup) == 0 &&
            (is_kind(other, CLOCK) || covers_the_same(event, other)))
            return place->counts[i].value.mean;
    }
    return 0;
}

static Figure rate(double per_second)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    size_t unit = 0;
    for (; per_second >= 1000 && unit + 1 < G_N_ELEMENTS(units); unit++)
        per_second /= 1000;
    return (Figure){units[unit], per_second, 3};
}

Figure figure_derive(const CountTable *table, const CountPlace *place, guint index)
{
    const CountedEvent *event = &table->events[index];
    double value = place->counts[index].value.mean;
    if (!place->counts[index].value.count || table->elapsed_ns.mean <= 0)
        return (Figure){0};
    if (is_kind(event, CLOCK))
        return (Figure){"CPUs utilized", value / table->elapsed_ns.mean, 3};
    for (size_t i = 0; i < G_N_ELEMENTS(ratios); i++) {
        if (!is_kind(event, ratios[i].kind))
            continue;
        double divisor = find_divisor(table, place, index, ratios[i].divisor);
        bool is_percent = ratios[i].is_percent;
        if (divisor > 0)
            return (Figure){ratios[i].unit, (is_percent ? 100 : 1) * value / divisor, 2,
                            is_percent};
    }
    double cpu_ns = find_divisor(table, place, index, CLOCK);
    if (cpu_ns <= 0 || *event->unit)
        return (Figure){0};
    return is_kind(event, CYCLES) ? (Figure){"GHz", value / cpu_ns, 3} : rate(value / cpu_ns * 1e9);
}
