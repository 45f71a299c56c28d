#include "api/table.h"

#include "base/table.h"
#include "query/metric.h"

#include <math.h>

TABLE_DEFINE(LabelCodes, label_codes, const char *, int32_t, hash_string, TABLE_SAME_STRING)

typedef struct {
    SondeColumn shown;
    GArray *values;
    GArray *known; /* Of bool; NULL until a value is unknown. */
    GPtrArray *labels;
    LabelCodes codes;
    const char *last_text; /* Most often the next is the same. */
    int32_t last_code;
} ColumnStore;

struct SondeTable {
    ColumnStore *columns;
    size_t column_count;
    size_t next_column;
    size_t row_count;
    GPtrArray *notices;
    Arena arena;
};

SondeTable *api_table_new(const ColumnPlan *plans, size_t count)
{
    SondeTable *table = g_new(SondeTable, 1);
    *table = (SondeTable){g_new(ColumnStore, count), count, .notices = g_ptr_array_new()};
    for (size_t i = 0; i < count; i++) {
        guint width = plans[i].type == SONDE_COLUMN_TEXT ? sizeof(int32_t) : sizeof(uint64_t);
        table->columns[i] = (ColumnStore){
            .shown = {.size = sizeof(SondeColumn),
                      .name = arena_string(&table->arena, plans[i].name),
                      .unit = plans[i].unit ? plans[i].unit : "",
                      .type = plans[i].type},
            .values = g_array_sized_new(FALSE, FALSE, width, 1),
            .labels = g_ptr_array_new(),
        };
    }
    return table;
}

static void add_cell(SondeTable *table, const void *value, bool is_known)
{
    ColumnStore *column = &table->columns[table->next_column];
    if (!is_known && !column->known) {
        column->known = g_array_sized_new(FALSE, FALSE, sizeof(bool), column->values->len + 1);
        g_array_set_size(column->known, column->values->len);
        memset(column->known->data, true, column->values->len);
    }
    if (column->known)
        g_array_append_val(column->known, is_known);
    g_array_append_vals(column->values, value, 1);
    if (++table->next_column == table->column_count) {
        table->next_column = 0;
        table->row_count++;
    }
}

void api_table_add_whole(SondeTable *table, uint64_t value, bool is_known)
{
    add_cell(table, &(uint64_t){is_known ? value : 0}, is_known);
}

void api_table_add_text(SondeTable *table, const char *text)
{
    ColumnStore *column = &table->columns[table->next_column];
    if (text && text != column->last_text) {
        bool is_new;
        LabelCodesSlot *slot = label_codes_insert(&column->codes, text, &is_new);
        if (is_new) {
            slot->value = (int32_t)column->labels->len;
            g_ptr_array_add(column->labels, arena_string(&table->arena, text));
        }
        column->last_text = text;
        column->last_code = slot->value;
    }
    add_cell(table, &(int32_t){text ? column->last_code : -1}, text != NULL);
}

SondeTable *api_table_finish(SondeTable *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        ColumnStore *column = &table->columns[i];
        label_codes_clear(&column->codes);
        column->shown.values = column->values->data;
        column->shown.known = column->known ? (const bool *)column->known->data : NULL;
        column->shown.labels = (const char *const *)column->labels->pdata;
        column->shown.label_count = column->labels->len;
    }
    return table;
}

static ColumnPlan plan_of(const SheetColumn *column)
{
    switch (column->kind) {
    case CELLS_TEXT:
    case CELLS_FUNCTION:
        return (ColumnPlan){column->name, SONDE_COLUMN_TEXT};
    case CELLS_INTEGER:
    case CELLS_FLAG:
        return (ColumnPlan){column->name, SONDE_COLUMN_INT64};
    case CELLS_AMOUNT:
        return (ColumnPlan){column->name, SONDE_COLUMN_UINT64, unit_name(column->unit)};
    case CELLS_REAL:
        return (ColumnPlan){column->name, SONDE_COLUMN_DOUBLE};
    default:
        return (ColumnPlan){column->name, SONDE_COLUMN_DOUBLE, "percent"};
    }
}

static void copy_cell(SondeTable *table, const Cell *cell)
{
    SondeColumnType type = table->columns[table->next_column].shown.type;
    if (type == SONDE_COLUMN_TEXT)
        api_table_add_text(table, cell->is_known ? cell->text : NULL);
    else if (type == SONDE_COLUMN_DOUBLE)
        add_cell(table, &(double){cell->is_known ? cell->real : NAN}, cell->is_known);
    else
        api_table_add_whole(table, cell->amount, cell->is_known);
}

SondeTable *api_table_of_sheet(const Sheet *sheet, Diagnostics *diagnostics)
{
    g_autofree ColumnPlan *plans = g_new(ColumnPlan, sheet->columns->len);
    size_t count = 0;
    for (guint i = 0; i < sheet->columns->len; i++) {
        if (sheet_column(sheet, i)->audience != FOR_PEOPLE)
            plans[count++] = plan_of(sheet_column(sheet, i));
    }
    SondeTable *table = api_table_new(plans, count);
    for (uint32_t row = 0; count && row < sheet_row_count(sheet); row++) {
        for (guint i = 0; i < sheet->columns->len; i++) {
            if (sheet_column(sheet, i)->audience != FOR_PEOPLE)
                copy_cell(table, sheet_cell(sheet, row, i));
        }
    }
    for (const char *notice; (notice = diagnostics_next(diagnostics));)
        g_ptr_array_add(table->notices, arena_string(&table->arena, notice));
    return api_table_finish(table);
}

size_t sonde_table_row_count(const SondeTable *table)
{
    return table->row_count;
}

const SondeColumn *sonde_table_column(const SondeTable *table, size_t index)
{
    return index < table->column_count ? &table->columns[index].shown : NULL;
}

const SondeColumn *sonde_table_find(const SondeTable *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (g_str_equal(table->columns[i].shown.name, name))
            return &table->columns[i].shown;
    }
    return NULL;
}

const char *sonde_table_notice(const SondeTable *table, size_t index)
{
    return index < table->notices->len ? table->notices->pdata[index] : NULL;
}

void sonde_table_free(SondeTable *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->column_count; i++) {
        g_array_unref(table->columns[i].values);
        g_clear_pointer(&table->columns[i].known, g_array_unref);
        g_ptr_array_unref(table->columns[i].labels);
    }
    g_free(table->columns);
    g_ptr_array_unref(table->notices);
    arena_clear(&table->arena);
    g_free(table);
}
