#include "views/tui/grid.h"
#include "views/tui/interface.h"
#include "views/tui/windows.h"

static void load_list(Window *window, const Scene *scene)
{
    Grid *grid = (Grid *)window;
    grid->is_by_total = scene->question.by_total;
    grid_fill(grid, flat_sheet(scene->catalog, &scene->question, views[VIEW_FLAT].name));
}

static const KeyHelp list_keys[] = {
    {"Enter", "Annotate a function, or zoom into any other row", "open"},
    {"c", .hint = "callers"},
    {"s", .hint = "sort"},
    {0},
};

static const WindowType list_type = {
    "List",
    list_keys,
    .load = load_list,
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

typedef struct {
    Grid grid;
    Keys keys;
    void (*choose)(Interface *interface, const Topic *topic);
} Chooser;

static void load_chooser(Window *window, const Scene *scene)
{
    Question question = {scene->question.query, scene->question.measures, .without_totals = true};
    question.query.keys = ((Chooser *)window)->keys;
    grid_fill((Grid *)window, flat_sheet(scene->catalog, &question, views[VIEW_FLAT].name));
}

static bool press_chooser(Window *window, Interface *interface, int key)
{
    if ((key != PRESS_ENTER && key != PRESS_RIGHT) || !window->row_count)
        return false;
    Chooser chooser = *(Chooser *)window;
    Topic topic = window_topic(window);
    topic.keys = &chooser.keys;
    interface_close(interface);
    chooser.choose(interface, &topic);
    return true;
}

static const KeyHelp chooser_keys[] = {{"Enter", "Zoom into this one", "zoom"}, {0}};

static const WindowType chooser_type = {
    "Choice",
    chooser_keys,
    .load = load_chooser,
    .unload = grid_unload,
    .free = grid_free,
    .identify = grid_identify,
    .press = press_chooser,
    GRID_FUNCTIONS,
};

Window *chooser_window_new(DimensionId dimension, const char *title,
                           void (*choose)(Interface *interface, const Topic *topic))
{
    Chooser *chooser = g_new(Chooser, 1);
    *chooser = (Chooser){{{&chooser_type, .title = g_strdup(title)}}, {1, {dimension}}, choose};
    return &chooser->grid.window;
}
