#include "query/listing_rows.h"

#include <inttypes.h>

static const SheetColumn columns[] = {
    {"function", "Function", CELLS_FUNCTION}, {"object", "Object", CELLS_TEXT},
    {"entry", "Entry", CELLS_TEXT},           {"kind", "Kind", CELLS_TEXT},
    {"address", "Address", CELLS_TEXT},       {"size", "Size", CELLS_INTEGER},
    {"target", "Target", CELLS_TEXT},         {"inlined", "Inlined", CELLS_FUNCTION},
    {"depth", "Depth", CELLS_INTEGER},        {"file", "File", CELLS_TEXT},
    {"line", "Line", CELLS_INTEGER},          {"text", "Text", CELLS_TEXT},
};

Sheet *listing_sheet_new(const Selections *selections)
{
    Sheet *sheet = sheet_new_with_columns("annotate", columns, G_N_ELEMENTS(columns));
    if (selections->count) {
        columns_add_measures(sheet, selections, "self");
        columns_add_measures(sheet, selections, "total");
    }
    return sheet;
}

/* As text, since a kernel's do not survive as JSON's numbers. */
static void add_address(Sheet *sheet, bool is_known, uint64_t address)
{
    char text[sizeof "0x" + 16];
    g_snprintf(text, sizeof text, "0x%" PRIx64, address);
    sheet_add_text(sheet, is_known ? text : NULL);
}

static void add_count(Sheet *sheet, uint32_t count)
{
    if (count)
        sheet_add_integer(sheet, count);
    else
        sheet_add_unknown(sheet);
}

static void add_row(Sheet *sheet, const Listing *listing, const ListingRow *row)
{
    const Routine *routine = listing->routine;
    const Instruction *first = &listing->instructions->code;
    const Instruction *code = row->instruction ? &row->instruction->code : &(Instruction){0};
    const ListingLine *line = row->line ? row->line : &(ListingLine){0};
    sheet_begin_row(sheet, 0);
    sheet_add_text(sheet, routine->name);
    sheet_add_text(sheet, object_short_name(routine->object));
    add_address(sheet, true, first->address + (routine->symbol->offset - first->offset));
    sheet_add_text(sheet, code->size ? "instruction" : "line");
    add_address(sheet, code->size, code->address);
    add_count(sheet, code->size);
    add_address(sheet, code->has_target, code->address + (code->target_offset - code->offset));
    sheet_add_text(sheet, line->function == routine->name ? NULL : line->function);
    sheet_add_integer(sheet, line->depth);
    sheet_add_text(sheet, line->file);
    add_count(sheet, line->number);
    g_autofree char *text =
        code->size ? g_strchomp(g_strjoin(" ", code->mnemonic, code->operands, NULL)) : NULL;
    sheet_add_text(sheet, text ? text : listing_line_text(line));
    if (listing->selections->count) {
        cells_add_measures(sheet, listing->selections, listing_row_costs(row)->self);
        cells_add_measures(sheet, listing->selections, listing_row_costs(row)->total);
    }
}

void listing_sheet_add(Sheet *sheet, const Listing *listing, ListingMode mode)
{
    g_autoptr(GArray) rows = listing_rows(listing, mode);
    for (guint i = 0; i < rows->len; i++) {
        const ListingRow *row = &g_array_index(rows, ListingRow, i);
        if (listing_row_costs(row))
            add_row(sheet, listing, row);
    }
}
