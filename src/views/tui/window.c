#include "views/tui/window.h"

enum {
    SCROLL_MARGIN = 2,
};

void window_load(Window *window, const Scene *scene)
{
    if (window->scene || !(scene->question.measures.count || window->type->works_without_samples))
        return;
    window->scene = scene;
    window->type->load(window, scene);
    if (window->is_placed && window->type->identify &&
        !window_go_to_identity(window, window->anchor))
        window->cursor = 0;
    window->cursor = MIN(window->cursor, MAX(window->row_count, 1) - 1);
}

void window_unload(Window *window)
{
    if (!window->scene)
        return;
    if (window->row_count && window->type->identify)
        window->anchor = window->type->identify(window, window->cursor);
    window->type->unload(window);
    window->scene = NULL;
    window->row_count = 0;
}

void window_free(Window *window)
{
    window_unload(window);
    g_free(window->title);
    window->type->free(window);
}

void window_go_to(Window *window, int64_t row)
{
    window->cursor = (uint32_t)MAX(MIN(row, (int64_t)window->row_count - 1), 0);
    window->is_placed = true;
}

bool window_go_to_identity(Window *window, uint64_t identity)
{
    for (uint32_t row = 0; row < window->row_count; row++) {
        if (window->type->identify(window, row) == identity) {
            window_go_to(window, row);
            return true;
        }
    }
    return false;
}

static int64_t last_top(const Window *window)
{
    return MAX((int64_t)window->row_count - window->scene->height, 0);
}

/* Past the last row that is not skipped the cursor goes on, so that the rest can be seen. */
static void move_cursor(Window *window, int64_t distance)
{
    if (window->type->has_no_cursor) {
        window->top = (uint32_t)CLAMP(window->top + distance, 0, last_top(window));
        window_go_to(window, window->top);
        return;
    }
    window_go_to(window, window->cursor + distance);
    for (int64_t row = window->cursor;
         window->type->is_skipped && row >= 0 && row < window->row_count;
         row += distance < 0 ? -1 : 1) {
        if (!window->type->is_skipped(window, (uint32_t)row)) {
            window_go_to(window, row);
            return;
        }
    }
}

bool window_navigate(Window *window, int key)
{
    int64_t page = MAX(window->scene->height - 1, 1);
    int64_t all = window->row_count;
    const int64_t distances[][2] = {
        {PRESS_UP, -1}, {PRESS_DOWN, 1},    {PRESS_PAGE_UP, -page}, {PRESS_PAGE_DOWN, page},
        {' ', page},    {PRESS_HOME, -all}, {PRESS_END, all},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(distances); i++) {
        if (key == distances[i][0]) {
            move_cursor(window, distances[i][1]);
            return true;
        }
    }
    return false;
}

bool window_find_row(Window *window, const char *sought, int step)
{
    int64_t count = window->type->matches ? window->row_count : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t row = (window->cursor + count + step + (step < 0 ? -i : i)) % count;
        if (window->type->matches(window, (uint32_t)row, sought)) {
            window_go_to(window, row);
            return true;
        }
    }
    return false;
}

Topic window_topic(Window *window)
{
    bool has_topic = window->row_count && window->type->topic;
    return has_topic ? window->type->topic(window, window->cursor) : (Topic){0};
}

/* A cursor that has jumped far lands in the middle. */
static void scroll_to_cursor(Window *window)
{
    int64_t height = window->scene->height;
    int64_t margin = window->type->has_no_cursor ? 0 : MIN(SCROLL_MARGIN, (height - 1) / 2);
    int64_t cursor = window->cursor;
    int64_t top = window->top;
    if (cursor < top - height || cursor >= top + 2 * height)
        top = cursor - height / 2;
    top = CLAMP(top, cursor + margin + 1 - height, cursor - margin);
    window->top = (uint32_t)CLAMP(top, 0, last_top(window));
}

void window_draw_rows(Window *window, const Console *console, int y)
{
    const WindowType *type = window->type;
    scroll_to_cursor(window);
    uint32_t end = MIN(window->row_count, window->top + (uint32_t)window->scene->height);
    for (uint32_t row = window->top; row < end; row++) {
        Pen pen = pen_at(console, y++);
        pen.is_selected = row == window->cursor && !type->has_no_cursor && !type->draws_cursor;
        pen.sought = window->scene->sought;
        type->draw_row(window, row, &pen);
        if (pen.is_selected)
            pen_pad(&pen, INK_SELECTED, pen.width);
    }
}

uint64_t function_identity(const Function *function)
{
    return hash_pair(hash_string(function->name),
                     hash_string(function_object_name(function)) + function->inlined);
}

const char *function_test(const Function *function)
{
    g_autofree char *test =
        g_strconcat(lens_test(DIMENSION_FUNCTION, function->name, false), " && ",
                    lens_test(DIMENSION_OBJECT, function_object_name(function), false), NULL);
    return g_intern_string(test);
}

bool function_matches(const Function *function, const char *sought)
{
    return text_find(function->name, sought) || text_find(function_object_name(function), sought);
}

bool *places_matching(const Catalog *catalog, const char *sought)
{
    bool *matches = g_new0(bool, catalog->place_count + 1);
    for (PlaceId id = 0; id < catalog->place_count; id++)
        matches[id] = function_matches(catalog->places[id].function, sought);
    return matches;
}
