#include "views/tui/grid.h"

#include "views/output.h"
#include "views/sheet.h"
#include "views/text/shorten.h"

enum {
    GAP = 2,
    MEASURED_ROWS = 500, /* Later rows are shortened to fit what these need. */
    NARROWEST_NAME = 8,
    AMPLE_NAME = 36,
    SHARE_WIDTH = sizeof "100.0%" - 1,
    NARROWEST_BAR = 6,
    WIDEST_BAR = 20,
};

void grid_fill(Grid *grid, Sheet *sheet)
{
    grid_unload(&grid->window);
    grid->sheet = sheet;
    grid->widths = g_new0(int, sheet->columns->len + 1);
    grid->window.row_count = sheet_row_count(sheet);
    grid->window.kept = sheet->kept;
    grid->window.whole = sheet->whole;
}

void grid_unload(Window *window)
{
    Grid *grid = (Grid *)window;
    g_clear_pointer(&grid->sheet, sheet_free);
    g_clear_pointer(&grid->widths, g_free);
    grid->laid_out_for = 0;
}

void grid_free(Window *window)
{
    g_free(window);
}

/* The amount before a share gives way on a narrow screen, and the share takes its heading. */
static const char *heading_of(const Grid *grid, uint32_t index)
{
    bool stands_in =
        sheet_column(grid->sheet, index)->kind == CELLS_PERCENT && !grid->widths[index - 1];
    return sheet_column(grid->sheet, index - stands_in)->heading;
}

static int natural_width(const Grid *grid, uint32_t index)
{
    const SheetColumn *column = sheet_column(grid->sheet, index);
    g_autofree char *heading = printable(heading_of(grid, index));
    size_t width = printable_width(heading);
    if (column->kind == CELLS_PERCENT)
        return (int)MAX(width, SHARE_WIDTH);
    uint32_t count = sheet_row_count(grid->sheet);
    uint64_t largest = 0;
    for (uint32_t row = 0; row < count && (row < MEASURED_ROWS || !column_is_text(column)); row++) {
        const Cell *cell = sheet_cell(grid->sheet, row, index);
        bool is_larger = column->kind != CELLS_REAL && cell->amount > largest;
        if (row >= MEASURED_ROWS && !is_larger)
            continue;
        g_autofree char *text = sheet_cell_text(column, cell);
        width = MAX(width, printable_width(text));
        largest = MAX(largest, cell->amount);
    }
    if (column->is_indented)
        width = MAX(width + grid->indent_width, (size_t)grid->ample_width);
    return (int)MIN(width, G_MAXSHORT);
}

/* Returns the width of them all, with names counted as at most `name_limit`. */
static int measure_columns(Grid *grid, bool with_amounts, int name_limit)
{
    int used = 0;
    for (uint32_t i = 0; i < grid->sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(grid->sheet, i);
        bool is_shown = column->audience != FOR_PROGRAMS && column->kind != CELLS_BAR &&
                        (with_amounts || column->kind != CELLS_AMOUNT);
        grid->widths[i] = is_shown ? natural_width(grid, i) : 0;
        int limit = MAX(name_limit, column->is_indented ? grid->ample_width : 0);
        if (is_shown)
            used += GAP + (column_is_text(column) ? MIN(grid->widths[i], limit) : grid->widths[i]);
    }
    return used;
}

/* A function's name counts for half, so it ends up with twice the room of another. */
static int *widest_name(Grid *grid)
{
    int *widest = NULL;
    int most = 0;
    for (uint32_t i = 0; i < grid->sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(grid->sheet, i);
        int weight = grid->widths[i] * (column->kind == CELLS_FUNCTION ? 1 : 2);
        if (column_is_text(column) && grid->widths[i] > NARROWEST_NAME && weight > most) {
            widest = &grid->widths[i];
            most = weight;
        }
    }
    return widest;
}

static void lay_out(Grid *grid, int width)
{
    if (grid->laid_out_for == width)
        return;
    grid->laid_out_for = width;
    int spare = width - measure_columns(grid, true, AMPLE_NAME);
    grid->bar_width = MIN(spare / 2 - GAP, WIDEST_BAR);
    if (grid->bar_width < NARROWEST_BAR)
        grid->bar_width = 0;
    int used = measure_columns(grid, spare >= 0, INT_MAX);
    used += grid->bar_width ? grid->bar_width + GAP : 0;
    for (int *widest; used > width && (widest = widest_name(grid)); used--)
        (*widest)--;
}

/* The bar stands between the figures and the names. */
static uint32_t count_figures(const Sheet *sheet)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < sheet->columns->len; i++) {
        if (sheet_column(sheet, i)->kind == CELLS_PERCENT)
            count = i + 1;
    }
    return count;
}

/* A histogram's own bar, or else the first measure's share by which the rows are ordered. */
static uint32_t leading_share(const Grid *grid)
{
    uint32_t first = 0;
    uint32_t last = grid->sheet->columns->len - 1;
    if (sheet_column(grid->sheet, last)->kind == CELLS_BAR)
        return last;
    for (uint32_t i = 0; i < grid->sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(grid->sheet, i);
        if (column->kind != CELLS_PERCENT)
            continue;
        if (!grid->is_by_total || g_str_has_suffix(column->name, ".total_percent"))
            return i;
        first = first ? first : i;
    }
    return first;
}

void grid_draw_heading(Window *window, Pen *pen)
{
    Grid *grid = (Grid *)window;
    lay_out(grid, pen->width);
    uint32_t figures = count_figures(grid->sheet);
    pen_text(pen, INK_HEADING, " ");
    for (uint32_t i = 0; i < grid->sheet->columns->len; i++) {
        if (!grid->widths[i])
            continue;
        pen_cell(pen, INK_HEADING, heading_of(grid, i),
                 column_is_text(sheet_column(grid->sheet, i)) ? -grid->widths[i] : grid->widths[i]);
        bool has_bar = i + 1 == figures && grid->bar_width;
        pen_pad(pen, INK_HEADING, pen->x + GAP + (has_bar ? grid->bar_width + GAP : 0));
    }
}

static void draw_function(Grid *grid, uint32_t row, uint32_t index, Pen *pen)
{
    int end = pen->x + grid->widths[index];
    if (sheet_column(grid->sheet, index)->is_indented && grid->draw_indent)
        grid->draw_indent(grid, row, pen, grid->widths[index]);
    const Cell *cell = sheet_cell(grid->sheet, row, index);
    g_autofree char *name = shorten_function(cell->text, MAX(end - pen->x, 0));
    char *mark = g_str_has_suffix(name, INLINED_MARK) ? strrchr(name, ' ') : NULL;
    if (mark)
        *mark = '\0';
    pen_text(pen, INK_PLAIN, name);
    pen_text(pen, INK_DIM, mark ? INLINED_MARK : "");
    pen_pad(pen, INK_PLAIN, end);
}

static Ink ink_of_cell(const Grid *grid, uint32_t row, uint32_t index)
{
    const SheetColumn *column = sheet_column(grid->sheet, index);
    const Cell *cell = sheet_cell(grid->sheet, row, index);
    if (column->kind == CELLS_PERCENT)
        return ink_of_share(cell->real);
    bool is_aside = g_str_equal(column->name, "object") && grid_topic((Window *)grid, row).function;
    return is_aside || column->kind == CELLS_AMOUNT ? INK_DIM : INK_PLAIN;
}

void grid_draw_row(Window *window, uint32_t row, Pen *pen)
{
    Grid *grid = (Grid *)window;
    uint32_t figures = count_figures(grid->sheet);
    pen_text(pen, INK_PLAIN, " ");
    for (uint32_t i = 0; i < grid->sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(grid->sheet, i);
        const Cell *cell = sheet_cell(grid->sheet, row, i);
        if (!grid->widths[i])
            continue;
        if (column->kind == CELLS_FUNCTION && cell->is_known) {
            draw_function(grid, row, i, pen);
        } else {
            g_autofree char *text = sheet_cell_text(column, cell);
            pen_cell(pen, ink_of_cell(grid, row, i), text,
                     column_is_text(column) ? -grid->widths[i] : grid->widths[i]);
        }
        pen_pad(pen, INK_PLAIN, pen->x + GAP);
        if (i + 1 == figures && grid->bar_width) {
            double share = sheet_cell(grid->sheet, row, leading_share(grid))->real;
            pen_bar(pen, ink_of_share(share), share, grid->bar_width);
            pen_pad(pen, INK_PLAIN, pen->x + GAP);
        }
    }
}

uint64_t grid_identify(Window *window, uint32_t row)
{
    const Sheet *sheet = ((Grid *)window)->sheet;
    uint64_t hash = sheet_topic(sheet, row).context.time;
    for (uint32_t i = 0; i < sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(sheet, i);
        const Cell *cell = sheet_cell(sheet, row, i);
        if (cell->is_known && (column_is_text(column) || column->kind == CELLS_INTEGER))
            hash = hash_pair(hash, column_is_text(column) ? hash_string(cell->text) : cell->amount);
    }
    return hash;
}

Topic grid_topic(Window *window, uint32_t row)
{
    return sheet_topic(((Grid *)window)->sheet, row);
}

bool grid_matches(Window *window, uint32_t row, const char *sought)
{
    const Sheet *sheet = ((Grid *)window)->sheet;
    for (uint32_t i = 0; i < sheet->columns->len; i++) {
        const Cell *cell = sheet_cell(sheet, row, i);
        if (column_is_text(sheet_column(sheet, i)) && cell->is_known &&
            text_find(cell->text, sought))
            return true;
    }
    return false;
}
