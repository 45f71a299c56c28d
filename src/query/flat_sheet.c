#include "query/amount.h"
#include "query/views.h"

TABLE_DEFINE(RowNumbers, row_numbers, uint64_t, uint32_t, hash_u64, TABLE_SAME)

/* A row as the first grouping that has it holds it. */
typedef struct {
    const Grouping *grouping;
    const Row *row;
    Cost *self;
    Cost *total;
} JointRow;

/* The groupings of all the metrics, side by side. */
typedef struct {
    uint32_t width;
    Classes *contexts;
    RowNumbers numbers;
    GArray *rows;
    Arena arena;
} Joint;

/* Groupings by the same keys number their classes of places alike, but not their contexts. */
static void join(Joint *joint, const Grouping *grouping, uint32_t column)
{
    const Selection *selection = grouping->selection;
    for (guint rank = 0; rank < grouping->ranked->len; rank++) {
        const Row *row = grouping_row(grouping, rank);
        Subject subject = {selection->catalog->profile,
                           g_array_index(selection->examples, Context, row->context)};
        uint64_t key = (uint64_t)classes_intern(joint->contexts, &subject) << 32 | row->place_class;
        bool added;
        RowNumbersSlot *slot = row_numbers_insert(&joint->numbers, key, &added);
        if (added) {
            Cost *costs = arena_new(&joint->arena, Cost, 2 * (size_t)joint->width);
            slot->value = joint->rows->len;
            g_array_append_vals(joint->rows,
                                &(JointRow){grouping, row, costs, costs + joint->width}, 1);
        }
        JointRow *joined = &g_array_index(joint->rows, JointRow, slot->value);
        joined->self[column] = row->self;
        joined->total[column] = row->total;
    }
}

/* The sort is stable, so rows of one step stay in order of cost. */
static int compare_steps(const void *left, const void *right, void *dimension)
{
    const JointRow *a = left;
    const JointRow *b = right;
    return value_compare(grouping_value(a->grouping, a->row, *(DimensionId *)dimension),
                         grouping_value(b->grouping, b->row, *(DimensionId *)dimension));
}

static uint64_t dearest_period(const GArray *rows)
{
    uint64_t dearest = 0;
    for (guint i = 0; i < rows->len; i++)
        dearest = MAX(dearest, g_array_index(rows, JointRow, i).self[0].period);
    return dearest;
}

static Topic topic_of(const JointRow *row, const Keys *keys)
{
    const Selection *selection = row->grouping->selection;
    const Place *place = &selection->catalog->places[row->row->place];
    bool is_in_function = keys_have(keys, DIMENSION_FUNCTION) ||
                          keys_have(keys, DIMENSION_ADDRESS) || keys_have(keys, DIMENSION_LINE);
    return (Topic){is_in_function ? place->function : NULL, place,
                   g_array_index(selection->examples, Context, row->row->context), keys};
}

/* A field's column holds numbers if all its rows do. */
static CellKind kind_of_field(const GArray *rows, DimensionId field)
{
    bool are_whole = true;
    bool are_real = true;
    for (guint i = 0; i < rows->len; i++) {
        const JointRow *row = &g_array_index(rows, JointRow, i);
        const Value *value = grouping_value(row->grouping, row->row, field);
        are_whole &= value->is_whole || value->is_missing;
        are_real &= value->is_real || value->is_missing;
    }
    if (are_whole)
        return CELLS_INTEGER;
    return are_real ? CELLS_REAL : CELLS_TEXT;
}

/* People get all the digits of a real, as text. */
static void add_field_columns(Sheet *sheet, DimensionId field, CellKind kind)
{
    const char *word = dimension_word(field);
    bool is_real = kind == CELLS_REAL;
    if (is_real)
        sheet_add_column(sheet, (SheetColumn){word, word, CELLS_TEXT, .audience = FOR_PEOPLE});
    sheet_add_column(sheet,
                     (SheetColumn){word, word, kind, .audience = is_real ? FOR_PROGRAMS : FOR_ALL});
}

static void add_field_cells(Sheet *sheet, const Value *value, CellKind kind)
{
    if (kind != CELLS_INTEGER)
        sheet_add_text(sheet, value->text);
    if (kind != CELLS_TEXT && value->is_missing)
        sheet_add_unknown(sheet);
    else if (kind == CELLS_INTEGER)
        sheet_add_integer(sheet, value->number);
    else if (kind == CELLS_REAL)
        sheet_add_real(sheet, g_ascii_strtod(value->text, NULL));
}

static void add_rows(Sheet *sheet, const GArray *rows, const Selections *selections,
                     const Question *question, bool totals)
{
    const Keys *keys = arena_copy(&sheet->arena, &question->query.keys, sizeof(Keys));
    bool has_bars = dimension_of(keys->ids[0])->is_scale;
    columns_add_measures(sheet, selections, "self");
    if (totals)
        columns_add_measures(sheet, selections, "total");
    CellKind kinds[DIMENSION_COUNT] = {0};
    for (uint32_t i = 0; i < keys->count; i++) {
        if (dimension_is_field(keys->ids[i])) {
            kinds[i] = kind_of_field(rows, keys->ids[i]);
            add_field_columns(sheet, keys->ids[i], kinds[i]);
        } else {
            columns_add_dimension(sheet, keys->ids[i]);
        }
    }
    if (has_bars)
        sheet_add_column(sheet, (SheetColumn){"bar", "", CELLS_BAR, .audience = FOR_PEOPLE});
    Cost longest = {dearest_period(rows)};
    uint32_t limit = question->row_limit ? question->row_limit : UINT32_MAX;
    for (guint rank = 0; rank < rows->len && sheet_row_count(sheet) < limit; rank++) {
        const JointRow *row = &g_array_index(rows, JointRow, rank);
        Cost cost = question->by_total ? row->total[0] : row->self[0];
        if (cost_percent(cost, selections->selections[0]->total) < question->percent_limit)
            continue;
        sheet_begin_row(sheet, 0);
        sheet_set_topic(sheet, topic_of(row, keys));
        cells_add_measures(sheet, selections, row->self);
        if (totals)
            cells_add_measures(sheet, selections, row->total);
        for (uint32_t i = 0; i < keys->count; i++) {
            const Value *value = grouping_value(row->grouping, row->row, keys->ids[i]);
            if (dimension_is_field(keys->ids[i]))
                add_field_cells(sheet, value, kinds[i]);
            else
                cells_add_value(sheet, keys->ids[i], value);
        }
        if (has_bars)
            sheet_add_real(sheet, cost_percent(row->self[0], longest));
    }
}

static void caption_with_totals(Sheet *sheet, const Selections *selections)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < selections->count; i++) {
        const Metric *metric = selections->selections[i]->query.metric;
        g_string_append_printf(
            text, "%s%s %s", i ? ", " : "",
            amount_text(selections->selections[i]->kept.period, metric->unit).text, metric->name);
    }
    sheet_set_caption(sheet, text->str);
}

static bool tells_places_apart(const Keys *keys)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        if (dimension_of(keys->ids[i])->scope == SCOPE_PLACE)
            return true;
    }
    return false;
}

Sheet *flat_sheet(const Catalog *catalog, const Question *question, const char *name)
{
    Query query = question->query;
    bool totals = !question->without_totals && tells_places_apart(&query.keys) &&
                  measure_weight(question->measures.items[0])->has_stacks;
    query.order = totals ? PATH_FROM_ROOT : PATH_NONE;
    g_auto(Selections) selections;
    selections_init(&selections, catalog, &query, &question->measures);

    g_autoptr(GPtrArray) groupings = g_ptr_array_new_with_free_func((GDestroyNotify)grouping_free);
    g_autoptr(Classes) contexts = classes_new(&query.keys, SCOPE_CONTEXT);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(JointRow));
    Joint joint = {selections.count, contexts, .rows = rows};
    for (uint32_t i = 0; i < selections.count; i++) {
        Grouping *grouping = grouping_new(selections.selections[i], totals);
        grouping_sort(grouping,
                      question->by_total ? RANK_BY_TOTAL_CALLERS_FIRST : RANK_BY_SELF_THEN_TOTAL);
        g_ptr_array_add(groupings, grouping);
        join(&joint, grouping, i);
    }
    if (dimension_of(query.keys.ids[0])->is_scale)
        g_array_sort_with_data(rows, compare_steps, &query.keys.ids[0]);

    Sheet *sheet = selections_sheet(&selections, name);
    selections.is_brief = question->is_brief;
    if (question->is_brief)
        caption_with_totals(sheet, &selections);
    add_rows(sheet, rows, &selections, question, totals);
    row_numbers_clear(&joint.numbers);
    arena_clear(&joint.arena);
    return sheet;
}
