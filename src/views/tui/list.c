#include "views/tui/grid.h"
#include "views/tui/windows.h"

static void load(Window *window, const Scene *scene)
{
    Grid *grid = (Grid *)window;
    grid->is_by_total = scene->question.by_total;
    grid_fill(grid, flat_sheet(scene->catalog, &scene->question, views[VIEW_FLAT].name));
}

static const KeyHelp keys[] = {
    {"Enter", "Annotate the function, or zoom into any other row", "open"},
    {"c", .hint = "callers"},
    {"s", .hint = "sort"},
    {0},
};

static const WindowType list_type = {
    "List",
    keys,
    .load = load,
    .unload = grid_unload,
    .free = grid_free,
    .identify = grid_identify,
    GRID_FUNCTIONS,
};

Window *list_window_new(void)
{
    Grid *grid = g_new0(Grid, 1);
    grid->window.type = &list_type;
    return &grid->window;
}
