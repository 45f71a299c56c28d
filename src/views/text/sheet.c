#include "views/sheet.h"

#include "query/amount.h"
#include "views/text/shorten.h"

#include <inttypes.h>

enum {
    GAP = 2,
    LONGEST_BAR = 30,
    NARROWEST_NAME = 16,
    /* In a pipe, a longer name overhangs its column and does not widen it. */
    WIDEST_PADDING = 60,
    /* Deeper rows start again from the left, after their depth. */
    INDENT_LIMIT = 32,
};

char *sheet_cell_text(const SheetColumn *column, const Cell *cell)
{
    if (!cell->is_known)
        return g_strdup(column_is_text(column) ? "" : "-");
    switch (column->kind) {
    case CELLS_INTEGER:
        return g_strdup_printf("%" PRId64, cell->integer);
    case CELLS_AMOUNT:
        return g_strdup(amount_text(cell->amount, column->unit).text);
    case CELLS_PERCENT:
        return g_strdup_printf("%.1f%%", cell->real);
    case CELLS_CHANGE:
        return g_strdup_printf("%+.1f%%", cell->real);
    case CELLS_REAL:
        return g_strdup_printf(cell->real && ABS(cell->real) < 0.001 ? "%.2e" : "%.3f", cell->real);
    case CELLS_BAR:
        return g_strnfill((gsize)(CLAMP(cell->real, 0, 100) * LONGEST_BAR / 100 + 0.5), '#');
    case CELLS_FLAG:
        return g_strdup(cell->integer ? "yes" : "no");
    default:
        return printable(cell->text);
    }
}

static char *indent_text(const Sheet *sheet, uint32_t row, const SheetColumn *column)
{
    uint32_t depth = column->is_indented ? g_array_index(sheet->depths, uint32_t, row) : 0;
    if (depth < INDENT_LIMIT)
        return g_strnfill(depth, ' ');
    return g_strdup_printf("[%u] %*s", depth, (int)(depth % INDENT_LIMIT), "");
}

static size_t natural_width(const Sheet *sheet, uint32_t index)
{
    const SheetColumn *column = sheet_column(sheet, index);
    g_autofree char *heading = printable(column->heading);
    size_t width = printable_width(heading);
    for (uint32_t row = 0; row < sheet_row_count(sheet); row++) {
        g_autofree char *indent = indent_text(sheet, row, column);
        g_autofree char *text = sheet_cell_text(column, sheet_cell(sheet, row, index));
        width = MAX(width, strlen(indent) + printable_width(text));
    }
    return width;
}

/* The object after a function tells least. */
static bool ends_with_aside(const Sheet *sheet, uint32_t count)
{
    bool has_function = false;
    for (uint32_t i = 0; i < count; i++)
        has_function |= sheet_column(sheet, i)->kind == CELLS_FUNCTION;
    return has_function && g_str_equal(sheet_column(sheet, count - 1)->name, "object");
}

/* Of the first `count` columns; 0 for one that is not shown. The widest name gives way first. */
static size_t *choose_widths(const Sheet *sheet, uint32_t count, size_t room)
{
    size_t *widths = g_new0(size_t, sheet->columns->len);
    size_t used = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (sheet_column(sheet, i)->audience == FOR_PROGRAMS)
            continue;
        widths[i] = CLAMP(natural_width(sheet, i), 1, room ? room : WIDEST_PADDING);
        used += (used ? GAP : 0) + widths[i];
    }
    for (; room && used > room; used--) {
        size_t *widest = NULL;
        for (uint32_t i = 0; i < sheet->columns->len; i++) {
            if (column_is_text(sheet_column(sheet, i)) &&
                widths[i] > (widest ? *widest : NARROWEST_NAME))
                widest = &widths[i];
        }
        if (!widest)
            break;
        (*widest)--;
    }
    if (!room || used <= room || !ends_with_aside(sheet, count))
        return widths;
    g_free(widths);
    return choose_widths(sheet, count - 1, room);
}

/* `owed` is the padding that is due before further text, so that no line ends in spaces. */
static void print_cell(Output *output, const char *text, size_t width, bool is_left, size_t *owed)
{
    size_t padding = width - MIN(width, printable_width(text));
    *owed += is_left ? 0 : padding;
    if (*text) {
        output_repeat(output, ' ', *owed);
        output_text(output, text);
        *owed = 0;
    }
    *owed += GAP + (is_left ? padding : 0);
}

static char *fitted_text(const Sheet *sheet, uint32_t row, uint32_t index, size_t width)
{
    const SheetColumn *column = sheet_column(sheet, index);
    const Cell *cell = sheet_cell(sheet, row, index);
    if (!cell->is_known || !column_is_text(column))
        return sheet_cell_text(column, cell);
    g_autofree char *indent = indent_text(sheet, row, column);
    size_t room = MAX(width - MIN(width, strlen(indent)), NARROWEST_NAME);
    g_autofree char *name =
        (column->kind == CELLS_FUNCTION ? shorten_function : shorten_text)(cell->text, room);
    return g_strconcat(indent, name, NULL);
}

void sheet_print_text(Output *output, const Sheet *sheet, size_t width)
{
    if (sheet->caption) {
        output_name(output, sheet->caption, 0);
        output_text(output, "\n\n");
    }
    g_autofree size_t *widths = choose_widths(sheet, sheet->columns->len, width);
    for (uint32_t line = 0; line <= sheet_row_count(sheet) && !output->failure; line++) {
        size_t owed = 0;
        for (uint32_t i = 0; i < sheet->columns->len; i++) {
            if (!widths[i])
                continue;
            const SheetColumn *column = sheet_column(sheet, i);
            g_autofree char *text =
                line ? fitted_text(sheet, line - 1, i, width ? widths[i] : INT_MAX)
                     : printable(column->heading);
            print_cell(output, text, widths[i], column_is_text(column) || column->kind == CELLS_BAR,
                       &owed);
        }
        output_text(output, "\n");
    }
}
