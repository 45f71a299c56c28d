#include "views/sheet.h"

#include <inttypes.h>

/* The same in both formats. */
static void print_number(Output *output, CellKind kind, const Cell *cell)
{
    if (kind == CELLS_FLAG)
        output_text(output, cell->integer ? "true" : "false");
    else if (kind == CELLS_INTEGER)
        output_format(output, "%" PRId64, cell->integer);
    else if (kind == CELLS_AMOUNT)
        output_format(output, "%" PRIu64, cell->amount);
    else
        output_format(output, kind == CELLS_REAL ? "%.15g" : "%.4f", cell->real);
}

/* Some spreadsheets split at a semicolon, so that too is quoted. */
static void print_csv_text(Output *output, const char *name)
{
    g_autofree char *shown = printable(name);
    g_autoptr(GString) text = g_string_new(shown);
    char first = shown[strspn(shown, " ")];
    if (first && strchr("=+-@", first))
        g_string_prepend_c(text, '\'');
    bool is_quoted = strpbrk(text->str, ",;\"");
    g_string_replace(text, "\"", "\"\"", 0);
    output_format(output, is_quoted ? "\"%s\"" : "%s", text->str);
}

void sheet_print_csv(Output *output, const Sheet *sheet)
{
    for (uint32_t line = 0; line <= sheet_row_count(sheet) && !output->failure; line++) {
        const char *comma = "";
        for (uint32_t i = 0; i < sheet->columns->len; i++) {
            const SheetColumn *column = sheet_column(sheet, i);
            if (column->audience == FOR_PEOPLE)
                continue;
            output_text(output, comma);
            comma = ",";
            const Cell *cell = line ? sheet_cell(sheet, line - 1, i) : NULL;
            if (!cell || (cell->is_known && column_is_text(column)))
                print_csv_text(output, cell ? cell->text : column->name);
            else if (cell->is_known)
                print_number(output, column->kind, cell);
        }
        output_text(output, "\n");
    }
}

static void print_json_columns(Output *output, const Sheet *sheet)
{
    static const char *const types[] = {
        [CELLS_TEXT] = "text",     [CELLS_FUNCTION] = "text",   [CELLS_INTEGER] = "integer",
        [CELLS_AMOUNT] = "amount", [CELLS_PERCENT] = "percent", [CELLS_CHANGE] = "percent",
        [CELLS_REAL] = "real",     [CELLS_FLAG] = "flag",
    };
    const char *comma = "";
    for (uint32_t i = 0; i < sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(sheet, i);
        if (column->audience == FOR_PEOPLE)
            continue;
        output_format(output, "%s\n  {\"name\": ", comma);
        comma = ",";
        output_json_string(output, column->name);
        output_format(output, ", \"type\": \"%s\"", types[column->kind]);
        if (column->kind == CELLS_AMOUNT)
            output_format(output, ", \"unit\": \"%s\"", unit_name(column->unit));
        output_text(output, "}");
    }
}

static void print_json_row(Output *output, const Sheet *sheet, uint32_t row)
{
    const char *comma = "";
    for (uint32_t i = 0; i < sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(sheet, i);
        const Cell *cell = sheet_cell(sheet, row, i);
        if (column->audience == FOR_PEOPLE)
            continue;
        output_text(output, comma);
        comma = ", ";
        output_json_string(output, column->name);
        output_text(output, ": ");
        if (!cell->is_known)
            output_text(output, "null");
        else if (column_is_text(column))
            output_json_string(output, cell->text);
        else
            print_number(output, column->kind, cell);
    }
}

/* Row by row, so that a long table is never held twice. */
void sheet_print_json(Output *output, const Sheet *sheet)
{
    output_format(output, "{\"table\": \"%s\", \"columns\": [", sheet->name);
    print_json_columns(output, sheet);
    output_text(output, "\n], \"rows\": [");
    for (uint32_t row = 0; row < sheet_row_count(sheet) && !output->failure; row++) {
        output_text(output, row ? ",\n  {" : "\n  {");
        print_json_row(output, sheet, row);
        output_text(output, "}");
    }
    output_text(output, "\n]}\n");
}
