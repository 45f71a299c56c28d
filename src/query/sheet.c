#include "query/sheet.h"

#include <math.h>

char *capitalised(const char *text)
{
    char *copy = g_strdup(text);
    copy[0] = g_ascii_toupper(copy[0]);
    return copy;
}

Sheet *sheet_new(const char *name)
{
    Sheet *sheet = g_new(Sheet, 1);
    *sheet = (Sheet){
        .name = name,
        .columns = g_array_new(FALSE, FALSE, sizeof(SheetColumn)),
        .cells = g_array_new(FALSE, FALSE, sizeof(Cell)),
        .depths = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .topics = g_array_new(FALSE, TRUE, sizeof(Topic)),
    };
    return sheet;
}

Sheet *sheet_new_with_columns(const char *name, const SheetColumn *columns, size_t count)
{
    Sheet *sheet = sheet_new(name);
    for (size_t i = 0; i < count; i++)
        sheet_add_column(sheet, columns[i]);
    return sheet;
}

void sheet_free(Sheet *sheet)
{
    g_array_unref(sheet->columns);
    g_array_unref(sheet->cells);
    g_array_unref(sheet->depths);
    g_array_unref(sheet->topics);
    arena_clear(&sheet->arena);
    g_free(sheet);
}

static const char *keep(Sheet *sheet, const char *text)
{
    return text ? arena_string(&sheet->arena, text) : NULL;
}

void sheet_add_column(Sheet *sheet, SheetColumn column)
{
    column.name = keep(sheet, column.name);
    column.heading = keep(sheet, column.heading);
    g_array_append_val(sheet->columns, column);
}

void sheet_set_caption(Sheet *sheet, const char *caption)
{
    sheet->caption = keep(sheet, caption);
}

void sheet_begin_row(Sheet *sheet, uint32_t depth)
{
    g_array_append_val(sheet->depths, depth);
    g_array_set_size(sheet->topics, sheet->depths->len);
}

void sheet_set_topic(Sheet *sheet, Topic topic)
{
    g_array_index(sheet->topics, Topic, sheet->topics->len - 1) = topic;
}

static void add_cell(Sheet *sheet, Cell cell)
{
    g_array_append_val(sheet->cells, cell);
}

void sheet_add_text(Sheet *sheet, const char *text)
{
    add_cell(sheet, (Cell){text != NULL, .text = keep(sheet, text)});
}

void sheet_add_integer(Sheet *sheet, int64_t integer)
{
    add_cell(sheet, (Cell){true, .integer = integer});
}

void sheet_add_amount(Sheet *sheet, uint64_t amount)
{
    add_cell(sheet, (Cell){true, .amount = amount});
}

void sheet_add_real(Sheet *sheet, double real)
{
    add_cell(sheet, (Cell){isfinite(real), .real = real});
}

void sheet_add_unknown(Sheet *sheet)
{
    add_cell(sheet, (Cell){0});
}

void sheet_keep_rows(Sheet *sheet, uint32_t count)
{
    g_array_set_size(sheet->depths, MIN(count, sheet_row_count(sheet)));
    g_array_set_size(sheet->cells, sheet_row_count(sheet) * sheet->columns->len);
}
