#include "query/timeline_sheets.h"

#include "query/amount.h"
#include "query/durations.h"

#include <math.h>

typedef struct {
    const Mark *first;
    Cost total;
    GArray *durations; /* Of uint64_t. */
} MarkKind;

static uint64_t hash_kind(const Mark *mark)
{
    return hash_pair((uintptr_t)mark->name, (uintptr_t)mark->group);
}

static bool same_kind(const Mark *a, const Mark *b)
{
    return a->name == b->name && a->group == b->group;
}

TABLE_DEFINE(KindPlaces, kind_places, const Mark *, guint, hash_kind, same_kind)

static int compare_kinds(const void *a, const void *b)
{
    return cost_compare(((const MarkKind *)a)->total, ((const MarkKind *)b)->total);
}

static GArray *gather_kinds(const GArray *marks)
{
    GArray *kinds = g_array_new(FALSE, FALSE, sizeof(MarkKind));
    g_auto(KindPlaces) places = {0};
    for (guint i = 0; i < marks->len; i++) {
        const Mark *mark = &g_array_index(marks, Mark, i);
        bool added;
        guint *place = &kind_places_insert(&places, mark, &added)->value;
        if (added) {
            *place = kinds->len;
            MarkKind kind = {mark, .durations = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
            g_array_append_val(kinds, kind);
        }
        MarkKind *kind = &g_array_index(kinds, MarkKind, *place);
        uint64_t duration = mark->end - mark->start;
        cost_add(&kind->total, (Cost){duration, 1});
        g_array_append_val(kind->durations, duration);
    }
    g_array_sort(kinds, compare_kinds);
    return kinds;
}

Sheet *marks_sheet(const Timeline *timeline)
{
    static const SheetColumn columns[] = {
        {"count", "Count", CELLS_AMOUNT, UNIT_COUNT},
        {"total_ns", "Total", CELLS_AMOUNT, UNIT_NANOSECONDS},
        {"median_ns", "Median", CELLS_AMOUNT, UNIT_NANOSECONDS},
        {"p99_ns", "99th", CELLS_AMOUNT, UNIT_NANOSECONDS},
        {"longest_ns", "Longest", CELLS_AMOUNT, UNIT_NANOSECONDS},
        {"group", "Group", CELLS_TEXT, .audience = FOR_PROGRAMS},
        {"mark", "Mark", CELLS_TEXT, .audience = FOR_PROGRAMS},
        {"title", "Mark", CELLS_TEXT, .audience = FOR_PEOPLE},
    };
    Sheet *sheet = sheet_new_with_columns("marks", columns, G_N_ELEMENTS(columns));
    g_autoptr(GArray) kinds = gather_kinds(timeline->marks);
    for (guint i = 0; i < kinds->len; i++) {
        const MarkKind *kind = &g_array_index(kinds, MarkKind, i);
        const Mark *mark = kind->first;
        g_autoptr(GArray) durations = kind->durations;
        durations_sort(durations);
        g_autofree char *title =
            g_strconcat(mark->group, *mark->group ? ": " : "", mark->name, NULL);
        sheet_begin_row(sheet, 0);
        sheet_add_amount(sheet, durations->len);
        sheet_add_amount(sheet, kind->total.period);
        sheet_add_amount(sheet, durations_percentile(durations, 50));
        sheet_add_amount(sheet, durations_percentile(durations, 99));
        sheet_add_amount(sheet, durations_percentile(durations, 100));
        sheet_add_text(sheet, mark->group);
        sheet_add_text(sheet, mark->name);
        sheet_add_text(sheet, title);
    }
    return sheet;
}

static const struct {
    const char *name;
    const char *suffix;
    Unit unit;
} units[COUNTER_UNIT_COUNT] = {
    [COUNTER_PLAIN] = {"", "", UNIT_COUNT},
    [COUNTER_PERCENT] = {"percent", "%", UNIT_COUNT},
    [COUNTER_BYTES] = {"bytes", "", UNIT_BYTES},
    [COUNTER_BYTES_PER_SECOND] = {"bytes/s", "/s", UNIT_BYTES},
    [COUNTER_PER_SECOND] = {"1/s", "/s", UNIT_COUNT},
};

char *counter_text(double value, CounterUnit unit)
{
    if (value < 0 || value >= 0x1p63 || (unit == COUNTER_PLAIN && value < 100))
        return g_strdup_printf("%.3g%s", value, units[unit].suffix);
    return g_strconcat(amount_text((uint64_t)llround(value), units[unit].unit).text,
                       units[unit].suffix, NULL);
}

double counter_peak(const CounterSeries *series)
{
    double peak = -INFINITY;
    for (guint i = 0; i < series->points->len; i++)
        peak = MAX(peak, g_array_index(series->points, CounterPoint, i).value);
    return peak;
}

/* Each value times the seconds that it held. */
static double integrate(const GArray *series)
{
    const CounterPoint *points = (const void *)series->data;
    double sum = 0;
    for (guint i = 1; i < series->len; i++)
        sum += points[i - 1].value * (double)(points[i].time - points[i - 1].time) / 1e9;
    return sum;
}

static void add_value(Sheet *sheet, double value, CounterUnit unit)
{
    g_autofree char *text = counter_text(value, unit);
    sheet_add_real(sheet, value);
    sheet_add_text(sheet, text);
}

/* A rate adds up to an amount, and a process's share of a CPU to its seconds on one. */
static void add_total(Sheet *sheet, const CounterSeries *series, double integral)
{
    if (series->unit == COUNTER_BYTES_PER_SECOND || series->unit == COUNTER_PER_SECOND) {
        add_value(sheet, round(integral),
                  series->unit == COUNTER_PER_SECOND ? COUNTER_PLAIN : COUNTER_BYTES);
    } else if (series->id == COUNTER_CPU && integral >= 0 && integral < 1e12) {
        sheet_add_real(sheet, integral / 100);
        sheet_add_text(sheet, amount_text((uint64_t)(integral * 1e7), UNIT_NANOSECONDS).text);
    } else {
        sheet_add_unknown(sheet);
        sheet_add_text(sheet, "");
    }
}

Sheet *counters_sheet(const Timeline *timeline)
{
    static const SheetColumn columns[] = {
        {"pid", "PID", CELLS_INTEGER},
        {"process", "Process", CELLS_TEXT},
        {"counter", "Counter", CELLS_TEXT},
        {"unit", "Unit", CELLS_TEXT, .audience = FOR_PROGRAMS},
        {"peak", "Peak", CELLS_REAL, .audience = FOR_PROGRAMS},
        {"peak", "Peak", CELLS_TEXT, .audience = FOR_PEOPLE},
        {"total", "Total", CELLS_REAL, .audience = FOR_PROGRAMS},
        {"total", "Total", CELLS_TEXT, .audience = FOR_PEOPLE},
    };
    Sheet *sheet = sheet_new_with_columns("counters", columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < timeline->counters->len; i++) {
        const CounterSeries *series = &g_array_index(timeline->counters, CounterSeries, i);
        sheet_begin_row(sheet, 0);
        if (series->pid)
            sheet_add_integer(sheet, series->pid);
        else
            sheet_add_unknown(sheet);
        sheet_add_text(sheet, series->pid ? series->process_name : "[machine]");
        sheet_add_text(sheet, series->name);
        sheet_add_text(sheet, units[series->unit].name);
        add_value(sheet, counter_peak(series), series->unit);
        add_total(sheet, series, integrate(series->points));
    }
    return sheet;
}
