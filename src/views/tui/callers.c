#include "views/tui/grid.h"
#include "views/tui/interface.h"
#include "views/tui/windows.h"

typedef struct {
    Grid grid;
    const char *test;
    uint32_t own_row; /* Callers come before it, and callees after the one that follows it. */
} Callers;

static void draw_indent(Grid *grid, uint32_t row, Pen *pen, int width)
{
    uint32_t own_row = ((Callers *)grid)->own_row;
    if (row < own_row)
        pen_text(pen, INK_DIM, row ? "├ " : "┌ ");
    else if (row > own_row + 1)
        pen_text(pen, INK_DIM, row + 1 < grid->window.row_count ? "├ " : "└ ");
    else
        pen_text(pen, INK_ACCENT, row == own_row ? "▶ " : "│ ");
}

static void load(Window *window, const Scene *scene)
{
    Callers *callers = (Callers *)window;
    Sheet *sheet = calls_sheet_of(scene->catalog, &scene->question, callers->test, window->title);
    grid_fill(&callers->grid, sheet ? sheet : sheet_new(views[VIEW_CALLERS].name));
    callers->own_row = 0;
    while (sheet && g_array_index(sheet->depths, uint32_t, callers->own_row) > 0)
        callers->own_row++;
    if (!window->is_placed)
        window->cursor = callers->own_row;
}

static bool press(Window *window, Interface *interface, int key)
{
    const Function *function = window_topic(window).function;
    bool is_own = window->cursor - ((Callers *)window)->own_row <= 1;
    if (key != PRESS_ENTER || !function || is_own)
        return false;
    interface_open(interface, callers_window_new(function->name, function_test(function)));
    return true;
}

static const KeyHelp keys[] = {
    {"Enter", "Go to this caller or callee, or annotate the function itself", "follow"},
    {"a", .hint = "annotate"},
    {0},
};

static const WindowType callers_type = {
    "Callers",         keys,
    .load = load,      .unload = grid_unload,
    .free = grid_free, .identify = grid_identify,
    .press = press,    GRID_FUNCTIONS,
};

Window *callers_window_new(const char *name, const char *test)
{
    Callers *callers = g_new(Callers, 1);
    Window window = {&callers_type, .title = g_strdup(name),
                     .excuse = "No stack here has this function."};
    *callers = (Callers){{window, .draw_indent = draw_indent, .indent_width = 2}, test};
    return &callers->grid.window;
}
