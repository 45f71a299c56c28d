#include "profile/chronicle.h"

#include "profile/schedule.h"

#include <math.h>

enum {
    /* Marks that overlap beyond this share the last row. */
    MARK_ROWS = 64,
    FIRST_POWER_COUNTER = 1 << 30,
};

TABLE_DEFINE(Counters, counters, uint32_t, StoredCounter, hash_u64, TABLE_SAME)
TABLE_DEFINE(SeriesPoints, series_points, uint64_t, GArray *, hash_u64, TABLE_SAME)

struct Chronicle {
    Recording *recording;
    Timeline *timeline;
    Roster *roster;
    Schedule *schedule;
    Counters counters;
    SeriesPoints points; /* By pid and counter. */
    GArray *readings;    /* Of StoredReading: those of the record in hand. */
};

Chronicle *chronicle_new(Recording *recording)
{
    Chronicle *chronicle = g_new0(Chronicle, 1);
    chronicle->recording = recording;
    chronicle->timeline = timeline_new();
    chronicle->roster = roster_new(chronicle->timeline);
    chronicle->schedule =
        schedule_new(chronicle->timeline, chronicle->roster, recording_header(recording));
    chronicle->readings = g_array_new(FALSE, FALSE, sizeof(StoredReading));
    return chronicle;
}

void chronicle_free(Chronicle *chronicle)
{
    schedule_free(chronicle->schedule);
    roster_free(chronicle->roster);
    g_clear_pointer(&chronicle->timeline, timeline_free);
    counters_clear(&chronicle->counters);
    series_points_clear(&chronicle->points);
    g_array_unref(chronicle->readings);
    g_free(chronicle);
}

static const char *keep(const Chronicle *chronicle, const char *text)
{
    return g_string_chunk_insert_const(chronicle->timeline->names, text);
}

static bool take_counter(Chronicle *chronicle, Cursor payload)
{
    StoredCounter counter;
    if (!tracks_decode_counter(payload, &counter))
        return false;
    counter.name = keep(chronicle, counter.name);
    counters_insert(&chronicle->counters, counter.id, NULL)->value = counter;
    return true;
}

static bool take_reading(Chronicle *chronicle, const StoredReading *reading)
{
    const StoredCounter *counter = counters_find(&chronicle->counters, reading->counter);
    if (!counter || !isfinite(reading->value))
        return false;
    uint64_t key = (uint64_t)(uint32_t)reading->pid << 32 | reading->counter;
    GArray **points = &series_points_insert(&chronicle->points, key, NULL)->value;
    if (!*points) {
        *points = g_array_new(FALSE, FALSE, sizeof(CounterPoint));
        CounterSeries series = {counter->name, counter->unit, counter->id, reading->pid,
                                .points = *points};
        g_array_append_val(chronicle->timeline->counters, series);
    }
    g_array_append_vals(*points, &(CounterPoint){reading->time, reading->value}, 1);
    return true;
}

static bool take_readings(Chronicle *chronicle, Cursor payload)
{
    g_array_set_size(chronicle->readings, 0);
    bool whole = tracks_decode_readings(payload, chronicle->readings);
    for (guint i = 0; i < chronicle->readings->len; i++)
        whole &= take_reading(chronicle, &g_array_index(chronicle->readings, StoredReading, i));
    return whole;
}

static bool take_mark(Chronicle *chronicle, Cursor payload)
{
    StoredMark stored;
    if (!tracks_decode_mark(payload, &stored))
        return false;
    Mark mark = {
        .start = stored.start,
        .end = stored.start + stored.duration,
        .name = keep(chronicle, stored.name),
        .group = keep(chronicle, stored.group),
        .detail = keep(chronicle, stored.detail),
        .thread = roster_thread(chronicle->roster, stored.pid, stored.tid),
    };
    g_array_append_val(chronicle->timeline->marks, mark);
    return true;
}

static bool take_extension(Chronicle *chronicle, Extension extension)
{
    switch (extension.kind) {
    case EXTENSION_COUNTER:
        return take_counter(chronicle, extension.payload);
    case EXTENSION_READINGS:
        return take_readings(chronicle, extension.payload);
    case EXTENSION_MARK:
        return take_mark(chronicle, extension.payload);
    default:
        return true;
    }
}

/* Each CPU's idle states and frequencies become counters of the machine. */
static void take_power_sample(Chronicle *chronicle, const Record *record, TraceFormats *formats)
{
    bool is_idle = g_str_has_prefix(record->event->name, "power:cpu_idle");
    if (!is_idle && !g_str_equal(record->event->name, "power:cpu_frequency"))
        return;
    uint16_t cpu = (uint16_t)trace_formats_number(formats, record, "cpu_id");
    uint32_t state = (uint32_t)trace_formats_number(formats, record, "state");
    uint32_t id = FIRST_POWER_COUNTER + 2U * cpu + is_idle;
    if (!counters_find(&chronicle->counters, id)) {
        g_autofree char *name = g_strdup_printf("CPU %u %s", cpu, is_idle ? "idle depth" : "MHz");
        counters_insert(&chronicle->counters, id, NULL)->value =
            (StoredCounter){id, COUNTER_PLAIN, keep(chronicle, name)};
    }
    /* The state is -1 when a CPU wakes, and frequencies are in kHz. */
    take_reading(chronicle,
                 &(StoredReading){record->time, 0, id, is_idle ? state + 1U : state / 1e3});
}

void chronicle_observe(Chronicle *chronicle, const Record *record)
{
    roster_observe(chronicle->roster, record);
    TraceFormats *formats = recording_trace_formats(chronicle->recording);
    schedule_observe(chronicle->schedule, record, formats);
    if (formats && record->type == PERF_RECORD_SAMPLE && record->sample.raw)
        take_power_sample(chronicle, record, formats);
    if (record->type == RECORD_EVENT_TYPE &&
        !take_extension(chronicle, extension_open(record->payload)))
        diagnostics_add(recording_diagnostics(chronicle->recording),
                        "some counters or marks are damaged, and were left out");
}

static int compare_series(const void *a, const void *b)
{
    const CounterSeries *first = a;
    const CounterSeries *second = b;
    if (first->pid != second->pid)
        return first->pid < second->pid ? -1 : 1;
    return (first->id > second->id) - (first->id < second->id);
}

static int compare_marks(const void *a, const void *b)
{
    const Mark *first = a;
    const Mark *second = b;
    if (first->thread != second->thread)
        return first->thread < second->thread ? -1 : 1;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->end < second->end) - (first->end > second->end);
}

/* Each goes in the first row of its thread that is free. */
static void stack_marks(GArray *marks)
{
    g_array_sort(marks, compare_marks);
    uint64_t row_ends[MARK_ROWS];
    for (guint i = 0; i < marks->len; i++) {
        Mark *mark = &g_array_index(marks, Mark, i);
        if (i == 0 || mark[-1].thread != mark->thread)
            memset(row_ends, 0, sizeof row_ends);
        while (mark->depth + 1 < MARK_ROWS && row_ends[mark->depth] > mark->start)
            mark->depth++;
        row_ends[mark->depth] = mark->end;
    }
}

void chronicle_finish(Chronicle *chronicle, Timeline *timeline, uint64_t shift)
{
    schedule_finish(chronicle->schedule);
    roster_finish(chronicle->roster);
    g_array_sort(chronicle->timeline->counters, compare_series);
    stack_marks(chronicle->timeline->marks);
    timeline_absorb(timeline, g_steal_pointer(&chronicle->timeline), shift);
}

static void observe(void *chronicle, const Record *record)
{
    chronicle_observe(chronicle, record);
}

Timeline *chronicle_read(Recording *recording, GError **error)
{
    g_autoptr(Chronicle) chronicle = chronicle_new(recording);
    if (!recording_observe(recording, observe, chronicle, error))
        return NULL;
    Timeline *timeline = timeline_new();
    chronicle_finish(chronicle, timeline, 0);
    return timeline;
}
