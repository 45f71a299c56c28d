#include "events/counts.h"

#include "perfdata/attr.h"

#include <math.h>

/* Welford's method, which keeps its precision where large counts differ little. */
void mean_add(Mean *mean, double value)
{
    double distance = value - mean->mean;
    mean->mean += distance / (double)++mean->count;
    mean->squares += distance * (value - mean->mean);
}

double mean_error(const Mean *mean)
{
    double count = (double)mean->count;
    return count > 1 ? sqrt(mean->squares / (count - 1) / count) : 0;
}

double mean_error_percent(const Mean *mean)
{
    return mean->mean > 0 ? 100 * mean_error(mean) / mean->mean : 0;
}

/* Each part is enabled whenever the task runs, but itself runs only on its own type of core. */
void reading_add_core_type(Reading *whole, Reading part)
{
    whole->value += part.value;
    whole->enabled_ns = MAX(whole->enabled_ns, part.enabled_ns);
    whole->running_ns = MIN(whole->running_ns + part.running_ns, whole->enabled_ns);
}

void reading_add_scaled(Reading *sum, Reading part)
{
    bool shared = part.running_ns > 0 && part.running_ns < part.enabled_ns;
    sum->value += shared ? part.value * part.enabled_ns / part.running_ns : part.value;
    sum->enabled_ns += part.enabled_ns;
    sum->running_ns += part.running_ns;
}

void count_table_init(CountTable *table, const GPtrArray *specs, CountSplit split)
{
    *table = (CountTable){
        .split = split,
        .events = g_new(CountedEvent, specs->len),
        .event_count = specs->len,
        .places = g_array_new(FALSE, FALSE, sizeof(CountPlace)),
        .place_indices = g_hash_table_new(NULL, NULL),
    };
    for (guint i = 0; i < specs->len; i++) {
        const EventSpec *spec = event_spec_at(specs, i);
        struct perf_event_attr attr = event_spec_attr(spec, event_spec_encoding(spec, 0));
        bool is_clock = attr_is_cpu_clock(&attr);
        const char *unit = spec->unit ? spec->unit : "";
        table->events[i] = (CountedEvent){
            .spec = spec,
            .name = g_strdup(spec->name),
            .unit = is_clock ? "msec" : unit,
            .scale = is_clock ? 1e-6 : spec->scale,
        };
    }
}

void count_table_clear(CountTable *table)
{
    if (!table->places)
        return;
    for (guint i = 0; i < table->event_count; i++) {
        g_free(table->events[i].name);
        g_free(table->events[i].cgroup);
    }
    for (guint i = 0; i < table->places->len; i++) {
        g_free(count_table_place(table, i)->name);
        g_free(count_table_place(table, i)->counts);
    }
    g_free(table->events);
    g_array_unref(table->places);
    g_hash_table_unref(table->place_indices);
    *table = (CountTable){0};
}

void count_table_reset(CountTable *table)
{
    for (guint i = 0; i < table->places->len; i++)
        memset(count_table_place(table, i)->counts, 0, table->event_count * sizeof(Count));
    table->elapsed_ns = table->user_ns = table->system_ns = (Mean){0};
}

guint count_table_add_place(CountTable *table, int32_t id, const char *name)
{
    void *index;
    if (g_hash_table_lookup_extended(table->place_indices, GINT_TO_POINTER(id), NULL, &index))
        return GPOINTER_TO_UINT(index);
    g_hash_table_insert(table->place_indices, GINT_TO_POINTER(id),
                        GUINT_TO_POINTER(table->places->len));
    CountPlace place = {id, g_strdup(name), g_new0(Count, table->event_count)};
    g_array_append_val(table->places, place);
    return table->places->len - 1;
}

void count_add(Count *count, Reading reading)
{
    if (reading.running_ns > 0 || reading.enabled_ns == 0)
        mean_add(&count->value, reading.value);
    mean_add(&count->enabled_ns, reading.enabled_ns);
    mean_add(&count->running_ns, reading.running_ns);
}

double count_running_percent(const Count *count)
{
    double enabled = count->enabled_ns.mean;
    return count->running_ns.mean < enabled ? 100 * count->running_ns.mean / enabled : 100;
}
