/* Lists of keys: the help, and the menu. */
#include "views/tui/interface.h"
#include "views/tui/windows.h"

enum {
    KEYS_WIDTH = 12,
    COLUMN_WIDTH = 78,
};

typedef struct {
    Window window;
    GArray *lines; /* Of KeyHelp. A title has no keys, and a gap is zeroed. */
    void (*choose)(Interface *interface, int key);
} KeyList;

static const KeyHelp *line_at(const Window *window, uint32_t index)
{
    return &g_array_index(((const KeyList *)window)->lines, KeyHelp, index);
}

static uint32_t line_count(const Window *window)
{
    return ((const KeyList *)window)->lines->len;
}

/* Where there is room for two columns, the second starts after the first gap past the middle. */
static void load(Window *window, const Scene *scene)
{
    uint32_t count = line_count(window);
    window->row_count = scene->width >= 2 * COLUMN_WIDTH ? count / 2 : count;
    while (window->row_count < count && line_at(window, window->row_count)->meaning)
        window->row_count++;
}

static void unload(Window *window)
{
}

static void free_list(Window *window)
{
    g_array_unref(((KeyList *)window)->lines);
    g_free(window);
}

static void draw_row(Window *window, uint32_t row, Pen *pen)
{
    for (uint32_t i = row; i < line_count(window); i += window->row_count + 1) {
        const KeyHelp *line = line_at(window, i);
        pen_pad(pen, INK_PLAIN, i == row ? 1 : COLUMN_WIDTH);
        if (line->keys) {
            pen_cell(pen, INK_ACCENT, line->keys, KEYS_WIDTH);
            pen_format(pen, INK_PLAIN, "  %s", line->meaning);
        } else if (line->meaning) {
            pen_text(pen, INK_BOLD, line->meaning);
        }
    }
}

static bool matches(Window *window, uint32_t row, const char *sought)
{
    for (uint32_t i = row; i < line_count(window); i += window->row_count + 1) {
        if (line_at(window, i)->meaning && text_find(line_at(window, i)->meaning, sought))
            return true;
    }
    return false;
}

#define KEY_LIST_FUNCTIONS                                                                         \
    .works_without_samples = true, .follows_size = true, .load = load, .unload = unload,           \
    .free = free_list, .draw_row = draw_row, .matches = matches

static bool press_help(Window *window, Interface *interface, int key)
{
    bool closes = key == '?' || key == 'h' || key == PRESS_F1 || key == PRESS_ENTER;
    if (closes)
        interface_close(interface);
    return closes;
}

static const KeyHelp help_keys[] = {{"↑↓", .hint = "scroll"}, {0}};
static const WindowType help_type = {"Keys", help_keys, .has_no_cursor = true, .press = press_help,
                                     KEY_LIST_FUNCTIONS};

Window *help_window_new(const HelpSection *sections, size_t count)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(KeyHelp));
    for (const HelpSection *section = sections; section < sections + count; section++) {
        bool has_title = false;
        for (const KeyHelp *key = section->keys; key && key->keys; key++) {
            if (!key->meaning)
                continue;
            if (!has_title)
                g_array_append_vals(lines, &(KeyHelp){0}, lines->len > 0);
            g_array_append_vals(lines, &(KeyHelp){.meaning = section->title}, !has_title);
            g_array_append_vals(lines, key, 1);
            has_title = true;
        }
    }
    KeyList *help = g_new(KeyList, 1);
    *help = (KeyList){{&help_type, .title = g_strdup("Keys")}, lines};
    return &help->window;
}

static bool press_menu(Window *window, Interface *interface, int key)
{
    int chosen = key == PRESS_ENTER ? line_at(window, window->cursor)->keys[0] : key;
    void (*choose)(Interface *, int) = ((KeyList *)window)->choose;
    for (uint32_t i = 0; i < line_count(window); i++) {
        if (line_at(window, i)->keys[0] == chosen) {
            interface_close(interface);
            choose(interface, chosen);
            return true;
        }
    }
    return false;
}

static const KeyHelp menu_keys[] = {{"Enter", "Do this", "choose"}, {0}};
static const WindowType menu_type = {"Menu", menu_keys, .press = press_menu, KEY_LIST_FUNCTIONS};

Window *menu_window_new(const char *title, GArray *keys,
                        void (*choose)(Interface *interface, int key))
{
    KeyList *menu = g_new(KeyList, 1);
    *menu = (KeyList){{&menu_type, .title = g_strdup(title)}, keys, choose};
    return &menu->window;
}
