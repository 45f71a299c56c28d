#include "views/text/table.h"

#include "views/text/header.h"

#include <inttypes.h>

typedef enum {
    COLUMN_TOTAL,
    COLUMN_SELF,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_KEY,
} ColumnKind;

typedef struct {
    ColumnKind kind;
    const char *heading;
    int width;
    DimensionId key;
} Column;

typedef struct {
    Selection *selection;
    Grouping *grouping;
    CallGraph *graph;   /* NULL for none. */
    uint32_t row_count; /* Those that reach the percent limit. */
    Column columns[COLUMN_KEY + DIMENSION_COUNT];
    uint32_t column_count;
} Section;

struct Table {
    const Catalog *catalog;
    const TableLayout *layout;
    GPtrArray *sections;
};

/* A value's prefix and text, fit to print. */
static char *cell_text(const Value *value, const char *separator)
{
    g_autofree char *name = printable(value->text);
    GString *text = g_string_new(value->prefix);
    g_string_append(text, name);
    if (separator)
        g_string_replace(text, separator, ".", 0);
    return g_string_free(text, FALSE);
}

/* As in perf, rows below the limit count too, and a suffix overhangs the last column. */
static int key_width(const Section *section, DimensionId key, const char *separator, bool is_last)
{
    size_t width = strlen(dimension_heading(key));
    for (uint32_t rank = 0; rank < section->grouping->ranked->len; rank++) {
        const Row *row = grouping_row(section->grouping, rank);
        const Value *value = grouping_value(section->grouping, row, key);
        g_autofree char *text = cell_text(value, separator);
        size_t suffix = value->suffix && !is_last ? strlen(value->suffix) : 0;
        width = MAX(width, printable_width(text) + suffix);
    }
    return (int)MIN(width, INT_MAX);
}

/* As in perf, unless that would leave no key at all. */
static bool is_elided(const TableLayout *layout, DimensionId key)
{
    if (dimension_is_field(key))
        return false;
    for (uint32_t i = 0; layout->only[key] && i < layout->keys.count; i++) {
        if (dimension_is_field(layout->keys.ids[i]) || !layout->only[layout->keys.ids[i]])
            return true;
    }
    return false;
}

static void choose_columns(Section *section, const TableLayout *layout)
{
    Column *next = section->columns;
    bool totals = section->grouping->totals;
    if (totals)
        *next++ = (Column){COLUMN_TOTAL, "Children", 8};
    *next++ = (Column){COLUMN_SELF, totals ? "Self" : "Overhead", 8};
    if (layout->show_samples)
        *next++ = (Column){COLUMN_SAMPLES, "Samples", 12};
    if (layout->show_period)
        *next++ = (Column){COLUMN_PERIOD, "Period", 12};
    for (uint32_t i = 0; i < layout->keys.count; i++) {
        DimensionId key = layout->keys.ids[i];
        if (is_elided(layout, key))
            continue;
        int width = key_width(section, key, layout->separator, i + 1 == layout->keys.count);
        *next++ = (Column){COLUMN_KEY, dimension_heading(key), width, key};
    }
    section->column_count = (uint32_t)(next - section->columns);
}

static uint32_t count_rows(const Grouping *grouping, double percent_limit)
{
    uint32_t count = 0;
    while (count < grouping->ranked->len &&
           cost_percent(grouping_row(grouping, count)->total, grouping->selection->total) >=
               percent_limit)
        count++;
    return count;
}

static Section *section_new(const Catalog *catalog, const TableLayout *layout, const Metric *metric)
{
    bool totals = metric->has_stacks && layout->children;
    bool graphs = metric->has_stacks && layout->graph.style != GRAPH_NONE;
    Query query = {
        .metric = metric,
        .lens = layout->lens,
        .time_quantum = layout->time_quantum,
        .keys = layout->keys,
        .order = totals || graphs ? layout->order : PATH_NONE,
        .hide_unresolved = layout->hide_unresolved,
        .tree_keys = graphs ? call_graph_keys(&layout->graph) : (Keys){0},
    };
    Section *section = g_new0(Section, 1);
    section->selection = selection_new(catalog, &query);
    section->grouping = grouping_new(section->selection, totals);
    grouping_sort(section->grouping,
                  totals && graphs ? RANK_BY_TOTAL_CALLERS_FIRST : RANK_BY_TOTAL);
    section->row_count = count_rows(section->grouping, layout->percent_limit);
    choose_columns(section, layout);
    if (graphs)
        section->graph = call_graph_new(section->grouping, section->row_count, &layout->graph,
                                        layout->separator);
    return section;
}

static void section_free(void *data)
{
    Section *section = data;
    g_clear_pointer(&section->graph, call_graph_free);
    grouping_free(section->grouping);
    selection_free(section->selection);
    g_free(section);
}

Table *table_new(const Catalog *catalog, const TableLayout *layout)
{
    Table *table = g_new(Table, 1);
    *table = (Table){catalog, layout, g_ptr_array_new_with_free_func(section_free)};
    Progress *progress = recording_options(profile_recording(catalog->profile))->progress;
    for (guint i = 0; i < catalog->metrics->len; i++) {
        progress_update(progress, "Adding up", i, catalog->metrics->len);
        const Metric *metric = g_ptr_array_index(catalog->metrics, i);
        if (layout->metric ? metric == layout->metric
                           : metric->is_event && metric_has_samples(metric, catalog->profile))
            g_ptr_array_add(table->sections, section_new(catalog, layout, metric));
    }
    progress_end(progress);
    return table;
}

void table_free(Table *table)
{
    g_ptr_array_unref(table->sections);
    g_free(table);
}

static void print_event(Output *output, const Section *section)
{
    uint64_t count = section->selection->kept.samples;
    const char *unit = " KMG";
    for (; count > 1000 && unit[1]; unit++)
        count /= 1000;
    output_format(output, "# Samples: %" PRIu64 "%c of event '", count, *unit);
    output_name(output, section->selection->query.metric->name, 0);
    output_format(output, "'\n# Event count (approx.): %" PRIu64 "\n#\n",
                  section->selection->kept.period);
}

static void print_headings(Output *output, const Section *section, const char *separator)
{
    for (uint32_t i = 0; i < section->column_count; i++) {
        const Column *column = &section->columns[i];
        output_text(output, i == 0 ? "# " : separator ? separator : "  ");
        output_name(output, column->heading,
                    column->kind == COLUMN_KEY ? -column->width : column->width);
    }
    output_text(output, "\n");
    if (separator)
        return;
    for (uint32_t i = 0; i < section->column_count; i++) {
        output_text(output, i == 0 ? "# " : "  ");
        output_repeat(output, '.', (size_t)section->columns[i].width);
    }
    output_text(output, "\n#\n");
}

static void print_number(Output *output, const Section *section, const Column *column,
                         const Row *row, const char *separator)
{
    char text[32];
    if (column->kind == COLUMN_TOTAL || column->kind == COLUMN_SELF)
        g_snprintf(text, sizeof text, " %.2f%%",
                   cost_percent(column->kind == COLUMN_TOTAL ? row->total : row->self,
                                section->selection->total));
    else
        g_snprintf(text, sizeof text, " %" PRIu64,
                   column->kind == COLUMN_SAMPLES ? row->self.samples : row->self.period);
    output_name(output, text, separator ? -column->width : column->width);
}

static void print_key(Output *output, const Value *value, int width, const char *separator)
{
    g_autofree char *text = cell_text(value, separator);
    g_autofree char *cell = g_strconcat(text, value->suffix, NULL);
    output_name(output, cell, -width);
}

static void print_row(Output *output, const Section *section, const Row *row, const char *separator)
{
    for (uint32_t i = 0; i < section->column_count; i++) {
        const Column *column = &section->columns[i];
        output_text(output, !separator ? "  " : i > 0 ? separator : "");
        if (column->kind != COLUMN_KEY) {
            print_number(output, section, column, row, separator);
            continue;
        }
        bool is_ragged = i + 1 == section->column_count && dimension_of(column->key)->ragged;
        print_key(output, grouping_value(section->grouping, row, column->key),
                  is_ragged ? 0 : column->width, separator);
    }
    output_text(output, "\n");
}

static void print_section(Output *output, const Section *section, const TableLayout *layout)
{
    if (!layout->quiet) {
        for (uint32_t i = 0; i < layout->keys.count; i++) {
            DimensionId key = layout->keys.ids[i];
            if (!is_elided(layout, key))
                continue;
            output_format(output, "# %s: ", dimension_of(key)->name);
            output_name(output, layout->only[key], 0);
            output_text(output, "\n");
        }
        print_event(output, section);
        print_headings(output, section, layout->separator);
    }
    for (uint32_t rank = 0; rank < section->row_count && !output->failure; rank++) {
        const Row *row = grouping_row(section->grouping, rank);
        print_row(output, section, row, layout->separator);
        if (section->graph)
            call_graph_print(section->graph, output, row);
    }
    output_text(output, "\n\n");
}

static void print_preamble(Output *output, Recording *recording, const TableLayout *layout)
{
    for (const char *notice; (notice = diagnostics_next(recording_diagnostics(recording)));) {
        output_text(output, "# Warning: ");
        output_name(output, notice, 0);
        output_text(output, "\n");
    }
    if (layout->show_header)
        header_print(output, recording_header(recording));
    if (layout->quiet)
        return;
    if (!layout->show_header)
        output_text(output, "# To display the perf.data header info, please use "
                            "--header/--header-only options.\n#\n");
    output_format(output, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
                  recording_tally(recording)->lost_samples);
}

void table_print(Table *table, Output *output)
{
    print_preamble(output, profile_recording(table->catalog->profile), table->layout);
    for (uint32_t i = 0; i < table->sections->len; i++)
        print_section(output, g_ptr_array_index(table->sections, i), table->layout);
    if (!table->layout->quiet)
        output_text(output, "#\n# (Tip: with no flags, sonde report fits on one screen)\n#\n");
}
