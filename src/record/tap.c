#include "record/tap.h"

#include "events/limits.h"

#include <sys/ioctl.h>
#include <unistd.h>

Tap tap_make(const EventSpec *spec)
{
    return (Tap){
        .spec = spec,
        .fds = g_array_new(FALSE, FALSE, sizeof(int)),
        .ids = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
}

void tap_close(Tap *tap)
{
    for (guint i = 0; i < tap->fds->len; i++)
        close(g_array_index(tap->fds, int, i));
    g_array_set_size(tap->fds, 0);
    g_array_set_size(tap->ids, 0);
}

void tap_clear(Tap *tap)
{
    tap_close(tap);
    g_array_unref(tap->fds);
    g_array_unref(tap->ids);
}

void tap_enable(const Tap *tap, bool enabled)
{
    for (guint i = 0; i < tap->fds->len; i++)
        ioctl(g_array_index(tap->fds, int, i),
              enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* As read(2) gives it. A kernel that does not count losses leaves out the last. */
typedef struct {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t lost; /* A ring reports a loss only with its next record, so it misses the last. */
} Totals;

static Totals read_totals(const Tap *tap)
{
    Totals sum = {0};
    for (guint i = 0; (tap->attr.read_format & SAMPLING_READ_TIMES) && i < tap->fds->len; i++) {
        Totals part = {0};
        if (read(g_array_index(tap->fds, int, i), &part, sizeof part) < 0)
            continue;
        sum.enabled_ns += part.enabled_ns;
        sum.running_ns += part.running_ns;
        sum.lost += part.lost;
    }
    return sum;
}

uint64_t tap_lost(const Tap *tap)
{
    return read_totals(tap).lost;
}

double tap_share_without_counter(const Tap *tap, const Scope *scope, const GArray *cpus)
{
    uint32_t type = tap->attr.type;
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
        return 0;
    Totals totals = read_totals(tap);
    double enabled = (double)totals.enabled_ns;
    /* A task's event for one CPU counts as enabled on whichever CPU the task runs. So its time
     * without a counter can be told from its time elsewhere only if every CPU has the event. */
    if (scope->kind != SCOPE_OF_CPUS) {
        for (guint i = 0; i < cpus->len; i++) {
            int cpu = g_array_index(cpus, int, i);
            if (!limits_has_cpu(scope->cpus, cpu) || !event_spec_encoding_on(tap->spec, cpu))
                return 0;
        }
        enabled /= cpus->len;
    }
    return enabled > (double)totals.running_ns ? 1 - (double)totals.running_ns / enabled : 0;
}
