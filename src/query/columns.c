#include "query/columns.h"

#include "query/amount.h"

#include <inttypes.h>
#include <math.h>

uint32_t selections_index(const Selections *selections, const Metric *metric)
{
    uint32_t index = 0;
    while (index < selections->count && selections->selections[index]->query.metric != metric)
        index++;
    return index;
}

void selections_init(Selections *selections, const Catalog *catalog, const Query *query,
                     const Measures *measures)
{
    *selections = (Selections){measures};
    Query each = *query;
    for (uint32_t i = 0; i < 2 * measures->count; i++) {
        Measure measure = measures->items[i / 2];
        each.metric = i % 2 ? measure.metric : measure_weight(measure);
        if (selections_index(selections, each.metric) == selections->count)
            selections->selections[selections->count++] = selection_new(catalog, &each);
    }
}

void selections_clear(Selections *selections)
{
    while (selections->count)
        selection_free(selections->selections[--selections->count]);
}

Sheet *selections_sheet(const Selections *selections, const char *name)
{
    const Selection *first = selections->selections[0];
    g_autoptr(GString) caption = g_string_new(NULL);
    g_string_printf(caption, "%s: %" PRIu64 " sample%s", first->query.metric->name,
                    first->kept.samples, first->kept.samples == 1 ? "" : "s");
    if (first->query.metric->is_synthetic)
        g_string_printf(caption, "%s: %s", first->query.metric->name,
                        amount_text(first->kept.period, first->query.metric->unit).text);
    if (lens_drops_samples(&first->query.lens))
        g_string_append_printf(caption, ", %.1f%% of the whole",
                               cost_percent(first->kept, first->whole));
    g_autofree char *lens = lens_describe(&first->query.lens);
    if (*lens)
        g_string_append_printf(caption, " (%s)", lens);
    Sheet *sheet = sheet_new(name);
    sheet_set_caption(sheet, caption->str);
    sheet->kept = first->kept;
    sheet->whole = first->whole;
    return sheet;
}

void columns_add_measures(Sheet *sheet, const Selections *selections, const char *part)
{
    const Measures *measures = selections->measures;
    for (const Measure *measure = measures->items; measure < measures->items + measures->count;
         measure++) {
        g_autofree char *measured = measure_name(*measure);
        g_autofree char *name = g_strconcat(measured, ".", part, NULL);
        g_autofree char *heading = capitalised(part);
        g_autofree char *full_heading =
            selections->is_brief ? g_strdup(measured) : g_strconcat(heading, " ", measured, NULL);
        sheet_add_column(
            sheet,
            (SheetColumn){name,
                          measures->count > 1 || measure->per || selections->is_brief ? full_heading
                                                                                      : heading,
                          measure->per ? CELLS_REAL : CELLS_AMOUNT, measure->metric->unit});
        g_autofree char *share_name = g_strconcat(name, "_percent", NULL);
        if (!measure->per && !selections->is_brief)
            sheet_add_column(sheet, (SheetColumn){share_name, "%", CELLS_PERCENT});
    }
}

void cells_add_measures(Sheet *sheet, const Selections *selections, const Cost *costs)
{
    const Measures *measures = selections->measures;
    for (const Measure *measure = measures->items; measure < measures->items + measures->count;
         measure++) {
        uint32_t index = selections_index(selections, measure->metric);
        if (measure->per) {
            uint64_t divisor = costs[selections_index(selections, measure->per)].period;
            sheet_add_real(sheet, divisor ? (double)costs[index].period / (double)divisor : NAN);
        } else {
            sheet_add_amount(sheet, costs[index].period);
            if (!selections->is_brief)
                sheet_add_real(sheet,
                               cost_percent(costs[index], selections->selections[index]->total));
        }
    }
}

void columns_add_tree_measures(Sheet *sheet, const Selections *selections, PathOrder order)
{
    columns_add_measures(sheet, selections, order == PATH_FROM_ROOT ? "total" : "cost");
    if (order == PATH_FROM_ROOT)
        columns_add_measures(sheet, selections, "self");
}

void cells_add_tree_measures(Sheet *sheet, const Selections *selections, PathOrder order,
                             const Cost *total, const Cost *self)
{
    cells_add_measures(sheet, selections, total);
    if (order == PATH_FROM_ROOT)
        cells_add_measures(sheet, selections, self);
}

static bool is_task(DimensionId dimension)
{
    return dimension_of(dimension)->numbers == NUMBERS_WHOLE &&
           (dimension_of(dimension)->reads & READS_TASK);
}

static bool is_function(DimensionId dimension)
{
    return dimension == DIMENSION_FUNCTION || dimension == DIMENSION_ADDRESS;
}

/* People read "(inlined)" in the name, and programs get a flag. */
static void add_function_columns(Sheet *sheet, const char *name, const char *heading,
                                 bool is_indented)
{
    g_autofree char *flag =
        g_str_equal(name, "function") ? g_strdup("inlined") : g_strconcat(name, "_inlined", NULL);
    sheet_add_column(
        sheet, (SheetColumn){name, heading, CELLS_FUNCTION, .audience = FOR_PEOPLE, is_indented});
    sheet_add_column(sheet, (SheetColumn){name, heading, CELLS_FUNCTION, .audience = FOR_PROGRAMS});
    sheet_add_column(sheet, (SheetColumn){flag, "", CELLS_FLAG, .audience = FOR_PROGRAMS});
}

static void add_function_cells(Sheet *sheet, const char *name, bool inlined)
{
    g_autofree char *marked = inlined ? g_strconcat(name, INLINED_MARK, NULL) : NULL;
    sheet_add_text(sheet, marked ? marked : name);
    sheet_add_text(sheet, name);
    sheet_add_integer(sheet, inlined);
}

void columns_add_dimension(Sheet *sheet, DimensionId dimension)
{
    const char *word = dimension == DIMENSION_PID ? "thread" : dimension_word(dimension);
    g_autofree char *heading = dimension == DIMENSION_CPU ? g_strdup("CPU") : capitalised(word);
    if (is_function(dimension)) {
        add_function_columns(sheet, word, heading, false);
        return;
    }
    if (is_task(dimension)) {
        bool is_process = dimension == DIMENSION_PROCESS;
        sheet_add_column(sheet, (SheetColumn){is_process ? "pid" : "tid",
                                              is_process ? "Pid" : "Tid", CELLS_INTEGER});
    }
    if (dimension == DIMENSION_DURATION) {
        sheet_add_column(sheet, (SheetColumn){word, "At least", CELLS_AMOUNT, UNIT_NANOSECONDS});
        return;
    }
    CellKind kind = CELLS_TEXT;
    if (dimension_of(dimension)->has_no_names)
        kind = dimension_of(dimension)->numbers == NUMBERS_TIME ? CELLS_REAL : CELLS_INTEGER;
    sheet_add_column(sheet, (SheetColumn){word, heading, kind});
}

void cells_add_value(Sheet *sheet, DimensionId dimension, const Value *value)
{
    if (is_function(dimension)) {
        add_function_cells(sheet, value->text, value->suffix != NULL);
    } else if (is_task(dimension)) {
        sheet_add_integer(sheet, value->number);
        sheet_add_text(sheet, strchr(value->text, ':') + 1);
    } else if (dimension == DIMENSION_DURATION && value->number >= 0) {
        sheet_add_amount(sheet, (uint64_t)value->number);
    } else if (dimension_of(dimension)->reads & READS_TIME) {
        sheet_add_real(sheet, (double)value->number / 1e9);
    } else if (dimension_of(dimension)->has_no_names && value->number < 0) {
        sheet_add_unknown(sheet);
    } else if (dimension_of(dimension)->has_no_names) {
        sheet_add_integer(sheet, value->number);
    } else {
        sheet_add_text(sheet, value->text);
    }
}

void columns_add_function(Sheet *sheet)
{
    add_function_columns(sheet, "function", "Function", true);
    columns_add_dimension(sheet, DIMENSION_OBJECT);
}

void cells_add_function(Sheet *sheet, const Function *function)
{
    sheet_set_topic(sheet, (Topic){function});
    add_function_cells(sheet, function->name, function->inlined);
    sheet_add_text(sheet, function_object_name(function));
}
