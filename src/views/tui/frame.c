/* The lines around a window: the tabs, what is shown, the warnings and the keys. */
#include "query/amount.h"
#include "views/output.h"
#include "views/text/shorten.h"
#include "views/tui/state.h"

enum {
    NARROWEST_CRUMB = 12,
};

static bool shows_samples(const Interface *interface)
{
    return interface->scene.question.measures.count > 0;
}

/* The summary says both of these things in its own words. */
static bool is_summary(const Interface *interface)
{
    return interface_window(interface) == interface->tabs[TAB_SUMMARY];
}

static bool shows_warning(const Interface *interface)
{
    return interface->scene.notices->len && !is_summary(interface) &&
           !interface_window(interface)->type->has_no_cursor;
}

void frame_measure(Interface *interface)
{
    Window *window = interface_window(interface);
    Scene *scene = &interface->scene;
    interface->rows_y = 1 + (interface->feed->draw_status != NULL) + shows_warning(interface) +
                        !is_summary(interface) + (window->type->draw_heading != NULL);
    scene->width = interface->console.width;
    scene->height = MAX(interface->console.height - interface->rows_y - 1, 1);
    if (window->type->follows_size &&
        (window->width != scene->width || window->height != scene->height))
        window_unload(window);
    window->width = scene->width;
    window->height = scene->height;
}

static void draw_on_right(Pen *pen, Ink ink, const char *text)
{
    g_autofree char *shown = printable(text);
    if (pen_room(pen) > MIN((int)printable_width(shown), NARROWEST_CRUMB) + 1)
        pen_cell(pen, ink, shown, pen_room(pen) - 1);
}

static void draw_tabs(Interface *interface, Pen pen)
{
    for (TabId id = 0; id < TAB_COUNT; id++) {
        const Window *tab = interface->tabs[id];
        pen.is_selected = tab == g_ptr_array_index(interface->stack, 0);
        if (tab) {
            pen_format(&pen, INK_ACCENT, " %u", id + 1);
            pen_format(&pen, INK_PLAIN, " %s ", tab->type->name);
        }
        interface->tab_ends[id] = pen.x;
    }
    pen.is_selected = false;
    if (pen.x == 0)
        pen_format(&pen, INK_SELECTED, " %s ", interface_window(interface)->type->name);
    const Measures *measures = &interface->scene.question.measures;
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < measures->count; i++) {
        g_autofree char *name = measure_name(measures->items[i]);
        g_string_append_printf(names, "%s%s", i ? ", " : " ", name);
    }
    draw_on_right(&pen, INK_BOLD, names->str);
}

static void draw_warning(const GPtrArray *notices, Pen pen)
{
    g_autofree char *more = notices->len > 1 ? g_strdup_printf(" all %u ", notices->len) : NULL;
    const char *ending = more ? more : " more ";
    g_autofree char *text = printable(g_ptr_array_index(notices, 0));
    bool is_whole = !more && (int)(strlen(" Warning: ") + printable_width(text)) <= pen.width;
    int width = pen.width;
    pen.width -= is_whole ? 0 : (int)(strlen(ending) + strlen(". W"));
    pen_format(&pen, INK_WARNING, " Warning: %s", text);
    bool is_cut = pen_room(&pen) == 0;
    pen.width = width;
    if (is_whole)
        return;
    pen_text(&pen, INK_WARNING, is_cut ? "… " : "  ");
    pen_text(&pen, INK_ACCENT, "W");
    pen_text(&pen, INK_DIM, ending);
}

/* If they do not all fit, the latest are shown. */
static void draw_zooms(const Interface *interface, Pen *pen)
{
    g_autoptr(GPtrArray) crumbs = g_ptr_array_new();
    g_autofree char *lens = lens_describe(&interface->lens);
    if (*lens)
        g_ptr_array_add(crumbs, lens);
    for (guint i = 0; i < interface->zooms->len; i++)
        g_ptr_array_add(crumbs, (char *)g_array_index(interface->zooms, Zoom, i).label);
    guint shown = MIN(crumbs->len, (guint)MAX(pen_room(pen) / (NARROWEST_CRUMB + 3), 1));
    if (shown < crumbs->len)
        pen_text(pen, INK_DIM, " › …");
    for (guint i = crumbs->len - shown; i < crumbs->len; i++) {
        pen_text(pen, INK_DIM, " › ");
        int room = pen_room(pen) - (int)(crumbs->len - i - 1) * (NARROWEST_CRUMB + 3);
        g_autofree char *label = shorten_text(g_ptr_array_index(crumbs, i), MAX(room, 0));
        pen_text(pen, INK_ACCENT, label);
    }
}

static void draw_scope(const Interface *interface, Pen pen)
{
    const Window *window = interface_window(interface);
    const Question *question = &interface->scene.question;
    bool has_costs = shows_samples(interface) && window->whole.samples;
    if (window->title) {
        g_autofree char *title = shorten_function(window->title, pen.width / (has_costs ? 2 : 1));
        pen_format(&pen, INK_BOLD, " %s%s", title, has_costs ? " " : "");
    }
    if (!has_costs)
        return;
    Unit unit = measure_weight(question->measures.items[0])->unit;
    pen_format(&pen, INK_PLAIN, " %s sample%s", amount_text(window->kept.samples, UNIT_COUNT).text,
               window->kept.samples == 1 ? "" : "s");
    if (window->kept.period != window->kept.samples)
        pen_format(&pen, INK_PLAIN, ", %s%s", amount_text(window->kept.period, unit).text,
                   unit == UNIT_COUNT ? " events" : "");
    if (lens_drops_samples(&question->query.lens))
        pen_format(&pen, INK_PLAIN, ", %.1f%% of all", cost_percent(window->kept, window->whole));
    draw_zooms(interface, &pen);
    if (question->percent_limit > 0)
        pen_format(&pen, INK_DIM, "  rows from %g%%", question->percent_limit);
}

static bool has_key(const KeyHelp *keys, const char *key)
{
    while (keys && keys->keys && !g_str_equal(keys->keys, key))
        keys++;
    return keys && keys->keys;
}

/* Leaves out the keys that are `taken` for something else. That may be NULL. */
static void draw_hints(Pen *pen, const KeyHelp *keys, const KeyHelp *taken)
{
    for (; keys && keys->keys; keys++) {
        if (!keys->hint || has_key(taken, keys->keys) ||
            (int)(printable_width(keys->keys) + strlen(keys->hint)) + 3 > pen_room(pen))
            continue;
        pen_format(pen, INK_ACCENT, " %s", keys->keys);
        pen_format(pen, INK_DIM, " %s ", keys->hint);
    }
}

static void draw_footer(const Interface *interface, Pen pen)
{
    static const KeyHelp of_samples[] = {
        {"/", .hint = "search"}, {"w", .hint = "filter"},
        {"t", .hint = "thread"}, {"d", .hint = "object"},
        {">", .hint = "focus"},  {"Tab", .hint = "metric"},
        {"m", .hint = "menu"},   {0},
    };
    if (interface->message) {
        pen_format(&pen, INK_BOLD, " %s", interface->message);
        return;
    }
    const Window *window = interface_window(interface);
    bool is_nested = interface->stack->len > 1;
    draw_hints(&pen,
               (KeyHelp[]){{"?", .hint = "keys"},
                           {"q", .hint = is_nested ? "back" : "quit"},
                           {"Esc", .hint = !is_nested && interface->zooms->len ? "out" : NULL},
                           {0}},
               NULL);
    g_autofree char *position = NULL;
    if (window->row_count > (uint32_t)interface->scene.height)
        position = g_strdup_printf("%u/%u", window->cursor + 1, window->row_count);
    pen.width -= position ? (int)strlen(position) + 2 : 0;
    draw_hints(&pen, interface->feed->keys, window->type->keys);
    draw_hints(&pen, window->type->keys, NULL);
    if (shows_samples(interface) && window->type->topic)
        draw_hints(&pen, of_samples, window->type->keys);
    pen.width = interface->console.width;
    if (position)
        draw_on_right(&pen, INK_DIM, position);
}

static void draw_window(const Interface *interface)
{
    Window *window = interface_window(interface);
    Pen pen = pen_at(&interface->console, interface->rows_y - 1);
    if (window->row_count) {
        if (window->type->draw_heading) {
            window->type->draw_heading(window, &pen);
            pen_pad(&pen, INK_HEADING, pen.width);
        }
        window_draw_rows(window, &interface->console, interface->rows_y);
        return;
    }
    const char *excuse = window->excuse ? window->excuse : "No samples pass the filter.";
    if (!window->scene)
        excuse = interface->feed->poll ? "No samples yet." : "There are no samples.";
    pen.y = interface->rows_y + interface->scene.height / 3;
    pen.x = MAX(pen.width - (int)strlen(excuse), 0) / 2;
    pen_text(&pen, INK_DIM, excuse);
}

void frame_draw(Interface *interface)
{
    const Console *console = &interface->console;
    console_begin_frame();
    int y = 0;
    draw_tabs(interface, pen_at(console, y++));
    if (interface->feed->draw_status) {
        Pen pen = pen_at(console, y++);
        interface->feed->draw_status(interface->feed, &pen);
    }
    if (shows_warning(interface))
        draw_warning(interface->scene.notices, pen_at(console, y++));
    if (!is_summary(interface))
        draw_scope(interface, pen_at(console, y));
    draw_window(interface);

    y = MAX(console->height - (interface->prompt ? PROMPT_HEIGHT : 1), 0);
    Pen pen = pen_at(console, y);
    pen_pad(&pen, INK_PLAIN, pen.width);
    if (!interface->prompt)
        draw_footer(interface, pen_at(console, y));
    console_end_frame(interface->prompt ? prompt_draw(interface->prompt, console, y) : -1, y);
}
