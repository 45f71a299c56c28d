#include "views/text/counts.h"

#include "events/figures.h"

#include <locale.h>
#include <math.h>

enum {
    VALUE_WIDTH = 18,
    THREAD_WIDTH = 24,
    LEAST_UNIT_WIDTH = 4,
    LEAST_NAME_WIDTH = 32,
    FIGURE_WIDTH = 38,
};

typedef struct {
    Output *output;
    const CountsLayout *layout;
    const CountTable *table;
    double seconds; /* Negative except for an interval. */
    int unit_width;
    int name_width;
    int cgroup_width;
} Sheet;

typedef struct {
    const CountedEvent *event;
    const CountPlace *place;
    const Count *count;
    const char *absence; /* What stands in for a value that is not known, or NULL. */
    double value;
    int decimals;
    Figure figure;
} Row;

/* Only here, since the rest of sonde writes and reads numbers with a plain point. */
static char *format_value(const Row *row, bool group_digits)
{
    if (row->absence)
        return g_strdup(row->absence);
    locale_t locale = group_digits ? newlocale(LC_NUMERIC_MASK, "", NULL) : NULL;
    locale_t previous = uselocale(locale);
    char *text = g_strdup_printf("%'.*f", row->decimals, row->value);
    uselocale(previous);
    if (locale)
        freelocale(locale);
    return text;
}

static char *thread_label(const CountPlace *place)
{
    g_autofree char *name = printable(place->name ? place->name : "");
    return g_strdup_printf("%s-%d", name, place->id);
}

static void append_padded(GString *line, const char *name, int width)
{
    g_autofree char *text = printable(name);
    int padding = MAX(abs(width) - (int)printable_width(text), 0);
    g_string_append_printf(line, "%*s%s%*s ", width > 0 ? padding : 0, "", text,
                           width < 0 ? padding : 0, "");
}

static void append_remarks(GString *line, const Sheet *sheet, const Row *row)
{
    Figure figure = row->figure;
    size_t start = line->len;
    /* The points line up, with a percent sign in place of a third decimal. */
    if (figure.unit)
        g_string_append_printf(line, "# %*.*f%-*s %s", figure.decimals + 5, figure.decimals,
                               figure.value, 3 - figure.decimals, figure.is_percent ? "%" : "",
                               figure.unit);
    g_string_append_printf(line, "%*s", MAX(FIGURE_WIDTH - (int)(line->len - start), 0), "");
    if (row->count->value.count > 1)
        g_string_append_printf(line, "  ( +-%6.2f%% )", mean_error_percent(&row->count->value));
    if (count_running_percent(row->count) < 100)
        g_string_append_printf(line, "  (%.2f%%)", count_running_percent(row->count));
    if (row->event->from_rusage && !row->absence)
        g_string_append(line, "  (from rusage)");
}

static void print_table_row(const Sheet *sheet, const Row *row)
{
    g_autoptr(GString) line = g_string_new(NULL);
    if (sheet->seconds >= 0)
        g_string_append_printf(line, "%16.9f ", sheet->seconds);
    if (sheet->table->split == COUNTS_BY_CPU)
        g_string_append_printf(line, "CPU%-4d ", row->place->id);
    if (sheet->table->split == COUNTS_BY_THREAD) {
        g_autofree char *label = thread_label(row->place);
        append_padded(line, label, THREAD_WIDTH);
    }
    g_autofree char *value = format_value(row, sheet->layout->group_digits);
    append_padded(line, value, VALUE_WIDTH);
    append_padded(line, row->event->unit, -sheet->unit_width);
    append_padded(line, row->event->name, -sheet->name_width);
    if (row->event->cgroup)
        append_padded(line, row->event->cgroup, -sheet->cgroup_width);
    append_remarks(line, sheet, row);
    output_format(sheet->output, "%s\n", g_strchomp(line->str));
}

/* Any process can choose its name, so that must neither split a field nor be a formula. */
static void print_thread_field(const Sheet *sheet, const CountPlace *place)
{
    g_autofree char *label = thread_label(place);
    g_autoptr(GString) field = g_string_new(strchr("=+-@\"", label[0]) ? "'" : "");
    g_string_append(field, label);
    g_string_replace(field, sheet->layout->separator, "_", 0);
    output_format(sheet->output, "%s%s", field->str, sheet->layout->separator);
}

static void print_separated_row(const Sheet *sheet, const Row *row)
{
    Output *output = sheet->output;
    const char *gap = sheet->layout->separator;
    if (sheet->seconds >= 0)
        output_format(output, "%.9f%s", sheet->seconds, gap);
    if (sheet->table->split == COUNTS_BY_CPU)
        output_format(output, "CPU%d%s", row->place->id, gap);
    if (sheet->table->split == COUNTS_BY_THREAD)
        print_thread_field(sheet, row->place);
    g_autofree char *value = format_value(row, false);
    output_format(output, "%s%s%s%s", value, gap, row->event->unit, gap);
    output_name(output, row->event->name, 0);
    if (row->event->cgroup) {
        output_text(output, gap);
        output_name(output, row->event->cgroup, 0);
    }
    if (sheet->layout->repeated)
        output_format(output, "%s%.2f%%", gap, mean_error_percent(&row->count->value));
    output_format(output, "%s%.0f%s%.2f%s", gap, row->count->running_ns.mean, gap,
                  count_running_percent(row->count), gap);
    if (row->figure.unit)
        output_format(output, "%.*f", row->figure.decimals, row->figure.value);
    output_format(output, "%s%s\n", gap, row->figure.unit ? row->figure.unit : "");
}

static void print_json_string(Output *output, const char *key, const char *value)
{
    output_format(output, "\"%s\" : ", key);
    output_json_string(output, value);
    output_text(output, ", ");
}

static void print_json_row(const Sheet *sheet, const Row *row)
{
    Output *output = sheet->output;
    output_text(output, "{");
    if (sheet->seconds >= 0)
        output_format(output, "\"interval\" : %.9f, ", sheet->seconds);
    if (sheet->table->split == COUNTS_BY_CPU)
        output_format(output, "\"cpu\" : \"%d\", ", row->place->id);
    if (sheet->table->split == COUNTS_BY_THREAD) {
        g_autofree char *label = thread_label(row->place);
        print_json_string(output, "thread", label);
    }
    g_autofree char *value = g_strdup_printf("%f", row->value);
    print_json_string(output, "counter-value", row->absence ? row->absence : value);
    print_json_string(output, "unit", row->event->unit);
    print_json_string(output, "event", row->event->name);
    if (row->event->cgroup)
        print_json_string(output, "cgroup", row->event->cgroup);
    if (sheet->layout->repeated)
        output_format(output, "\"variance\" : %.2f, ", mean_error_percent(&row->count->value));
    output_format(output,
                  "\"event-runtime\" : %.0f, \"pcnt-running\" : %.2f, \"metric-value\" : %f, "
                  "\"metric-unit\" : \"%s\"}\n",
                  row->count->running_ns.mean, count_running_percent(row->count), row->figure.value,
                  row->figure.unit ? row->figure.unit : "");
}

static void print_row(const Sheet *sheet, const CountPlace *place, guint index)
{
    const CountedEvent *event = &sheet->table->events[index];
    Row row = {
        .event = event,
        .place = place,
        .count = &place->counts[index],
        .value = place->counts[index].value.mean * event->scale,
        .decimals = event->scale == floor(event->scale) ? 0 : 2,
        .figure = figure_derive(sheet->table, place, index),
    };
    if (!row.count->value.count)
        row.absence = event->unsupported ? "<not supported>" : "<not counted>";
    if (sheet->layout->json)
        print_json_row(sheet, &row);
    else if (sheet->layout->separator)
        print_separated_row(sheet, &row);
    else
        print_table_row(sheet, &row);
}

static int busiest_first(const void *one, const void *other, void *index)
{
    double first = (*(const CountPlace *const *)one)->counts[*(guint *)index].value.mean;
    double second = (*(const CountPlace *const *)other)->counts[*(guint *)index].value.mean;
    return (first < second) - (first > second);
}

static void print_rows(Output *output, const CountsLayout *layout, const CountTable *table,
                       double seconds)
{
    Sheet sheet = {output, layout, table, seconds, LEAST_UNIT_WIDTH, LEAST_NAME_WIDTH};
    for (guint i = 0; i < table->event_count; i++) {
        const CountedEvent *event = &table->events[i];
        sheet.unit_width = MAX(sheet.unit_width, (int)strlen(event->unit));
        sheet.name_width = MAX(sheet.name_width, (int)strlen(event->name));
        if (event->cgroup)
            sheet.cgroup_width = MAX(sheet.cgroup_width, (int)strlen(event->cgroup));
    }
    for (guint event = 0; event < table->event_count; event++) {
        g_autoptr(GPtrArray) places = g_ptr_array_new();
        for (guint i = 0; i < table->places->len; i++) {
            if (count_table_place(table, i)->counts[event].applies)
                g_ptr_array_add(places, count_table_place(table, i));
        }
        if (table->split == COUNTS_BY_THREAD)
            g_ptr_array_sort_with_data(places, busiest_first, &event);
        for (guint i = 0; i < places->len; i++)
            print_row(&sheet, g_ptr_array_index(places, i), event);
    }
}

static void print_times(Output *output, const CountTable *table)
{
    const Mean *elapsed = &table->elapsed_ns;
    if (elapsed->count > 1)
        output_format(output, "\n%18.6f +- %.6f seconds time elapsed  ( +-%6.2f%% )\n",
                      elapsed->mean / 1e9, mean_error(elapsed) / 1e9, mean_error_percent(elapsed));
    else
        output_format(output, "\n%18.9f seconds time elapsed\n", elapsed->mean / 1e9);
    if (table->user_ns.count)
        output_format(output, "\n%18.9f seconds user\n%18.9f seconds sys\n",
                      table->user_ns.mean / 1e9, table->system_ns.mean / 1e9);
    output_text(output, "\n");
}

static void explain_marks(Output *output, const CountTable *table)
{
    for (guint i = 0; i < table->places->len; i++) {
        for (guint event = 0; event < table->event_count; event++) {
            if (count_running_percent(&count_table_place(table, i)->counts[event]) < 100) {
                output_text(output, " An event marked (N%) had a counter for only that share of "
                                    "the time, and is scaled up.\n For exact counts, ask for "
                                    "fewer events or smaller groups.\n\n");
                return;
            }
        }
    }
}

static bool is_table(const CountsLayout *layout)
{
    return !layout->separator && !layout->json;
}

void counts_print(Output *output, const CountsLayout *layout, const CountTable *table,
                  const char *title)
{
    if (!is_table(layout)) {
        print_rows(output, layout, table, -1);
        return;
    }
    output_text(output, "\n Performance counter stats for ");
    output_name(output, title, 0);
    if (table->elapsed_ns.count > 1)
        output_format(output, " (%" G_GUINT64_FORMAT " runs)", table->elapsed_ns.count);
    output_text(output, ":\n\n");
    print_rows(output, layout, table, -1);
    print_times(output, table);
    explain_marks(output, table);
}

void counts_print_interval(Output *output, const CountsLayout *layout, const CountTable *table,
                           int64_t time_ns, bool is_first)
{
    static const char *const places[] = {
        [COUNTS_IN_TOTAL] = "",
        [COUNTS_BY_CPU] = "CPU     ",
        [COUNTS_BY_THREAD] = "                comm-pid ",
    };
    if (is_first && is_table(layout))
        output_format(output, "#           time %s%*s unit events\n", places[table->split],
                      VALUE_WIDTH, "counts");
    print_rows(output, layout, table, (double)time_ns / 1e9);
}
