/* Any table, as text for people or as CSV or JSON for programs. */
#pragma once

#include "query/sheet.h"
#include "views/output.h"

typedef enum {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
} SheetFormat;

/* As people read it, and printable. Free it with g_free. */
char *sheet_cell_text(const SheetColumn *column, const Cell *cell);

/* Names are shortened so that lines fit `width`, unless that is 0. */
void sheet_print_text(Output *output, const Sheet *sheet, size_t width);

/* A name that a spreadsheet would take for a formula gets an apostrophe before it. */
void sheet_print_csv(Output *output, const Sheet *sheet);

/* One object: {"table": NAME, "columns": [{"name", "type", "unit"}...], "rows": [{...}...]}. */
void sheet_print_json(Output *output, const Sheet *sheet);

static inline void sheet_print(Output *output, const Sheet *sheet, SheetFormat format, size_t width)
{
    if (format == FORMAT_TEXT)
        sheet_print_text(output, sheet, width);
    else if (format == FORMAT_CSV)
        sheet_print_csv(output, sheet);
    else
        sheet_print_json(output, sheet);
}
