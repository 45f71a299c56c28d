#include "record/counters.h"
#include "api/boundary.h"
#include "api/self.h"
#include "events/generic.h"

#include <math.h>

struct SondeCounters {
    Self self;
    CountTable table;
    Counters *counters;
    SondeCount *totals;
    const SondeCount **list;
    Diagnostics *diagnostics;
    GPtrArray *notices;
};

/* `stat` shows clocks in milliseconds. */
static bool is_clock(const CountedEvent *event)
{
    return g_str_equal(event->unit, "msec");
}

static void describe(SondeCounters *counters)
{
    guint count = counters->table.event_count;
    counters->totals = g_new(SondeCount, count);
    counters->list = (const SondeCount **)g_new0(void *, count + 1);
    for (guint i = 0; i < count; i++) {
        const CountedEvent *event = &counters->table.events[i];
        counters->totals[i] = (SondeCount){sizeof(SondeCount), event->name,
                                           is_clock(event) ? "ns" : event->unit, NAN};
        counters->list[i] = &counters->totals[i];
        const char *reason;
        if (counters_forbidden(counters->counters, i, &reason))
            diagnostics_add(counters->diagnostics, "%s", reason);
        else if (event_spec_encoding(event->spec, 0)->type == GENERIC_TYPE_TIME)
            diagnostics_add(counters->diagnostics,
                            "%s is not an event of the kernel's; read a clock instead",
                            event->name);
        else if (event->unsupported)
            diagnostics_add(counters->diagnostics,
                            "this machine cannot count %s; 'sonde list' shows what it can",
                            event->name);
    }
}

static bool open_counters(SondeCounters *counters, const SondeCountOptions *given, GError **error)
{
    SondeCountOptions asked = {0};
    if (!boundary_take(&asked, sizeof asked, given, error) ||
        !boundary_check_flags(asked.flags, SONDE_THIS_THREAD, error) ||
        !self_init(&counters->self, asked.flags & SONDE_THIS_THREAD,
                   asked.events ? asked.events : "task-clock", error))
        return false;
    count_table_init(&counters->table, counters->self.specs, COUNTS_IN_TOTAL);
    counters->counters =
        counters_new(&counters->table, &counters->self.scope, counters->diagnostics);
    if (!counters_open(counters->counters, true, error))
        return false;
    describe(counters);
    return true;
}

SondeCounters *sonde_counters_open(const SondeCountOptions *options, SondeError **error)
{
    SondeCounters *counters = g_new(SondeCounters, 1);
    *counters = (SondeCounters){.diagnostics = diagnostics_new(), .notices = g_ptr_array_new()};
    g_autoptr(GError) failure = NULL;
    if (open_counters(counters, options, &failure))
        return counters;
    boundary_fail(error, failure);
    sonde_counters_free(counters);
    return NULL;
}

void sonde_counters_enable(SondeCounters *counters, bool enabled)
{
    counters_enable(counters->counters, enabled, NULL);
}

static void add_count(SondeCount *total, const CountedEvent *event, const Count *count)
{
    if (count->value.count)
        total->value = (isnan(total->value) ? 0 : total->value) +
                       count->value.mean * (is_clock(event) ? 1 : event->scale);
    total->enabled_ns += (uint64_t)count->enabled_ns.mean;
    total->running_ns += (uint64_t)count->running_ns.mean;
}

const SondeCount *const *sonde_counters_read(SondeCounters *counters)
{
    CountTable *table = &counters->table;
    count_table_reset(table);
    counters_read(counters->counters);
    for (guint place = 0; place < table->places->len; place++) {
        for (guint i = 0; i < table->event_count; i++)
            add_count(&counters->totals[i], &table->events[i],
                      &count_table_place(table, place)->counts[i]);
    }
    return counters->list;
}

const char *sonde_counters_notice(SondeCounters *counters, size_t index)
{
    return boundary_notice(counters->diagnostics, counters->notices, index);
}

void sonde_counters_free(SondeCounters *counters)
{
    if (!counters)
        return;
    g_clear_pointer(&counters->counters, counters_free);
    count_table_clear(&counters->table);
    self_clear(&counters->self);
    g_free(counters->totals);
    g_free(counters->list);
    g_ptr_array_unref(counters->notices);
    diagnostics_free(counters->diagnostics);
    g_free(counters);
}
