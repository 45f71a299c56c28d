#include "views/tui/windows.h"
#include "views/tui/zoom.h"

enum {
    WHEEL_ROWS = 3,
};

void interface_open(Interface *interface, Window *window)
{
    g_ptr_array_add(interface->stack, window);
}

static void pop_window(Interface *interface)
{
    Window *window = g_ptr_array_steal_index(interface->stack, interface->stack->len - 1);
    for (TabId tab = 0; tab < TAB_COUNT; tab++) {
        if (window == interface->tabs[tab])
            return;
    }
    window_free(window);
}

void interface_close(Interface *interface)
{
    g_assert(interface->stack->len > 1);
    pop_window(interface);
}

void interface_show_tab(Interface *interface, TabId tab)
{
    if (!interface->tabs[tab])
        return;
    while (interface->stack->len)
        pop_window(interface);
    interface_open(interface, interface->tabs[tab]);
}

void interface_say(Interface *interface, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(interface->message);
    interface->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void interface_ask(Interface *interface, const Request *request, const char *text)
{
    g_clear_pointer(&interface->prompt, prompt_free);
    interface->prompt = prompt_new(request, text);
}

static void unload_windows(Interface *interface)
{
    for (TabId tab = 0; tab < TAB_COUNT; tab++) {
        if (interface->tabs[tab])
            window_unload(interface->tabs[tab]);
    }
    for (guint i = 0; i < interface->stack->len; i++)
        window_unload(g_ptr_array_index(interface->stack, i));
}

/* A live profile may have no samples yet of the metrics that were chosen. */
static Measures find_measures(const Catalog *catalog, const char *names)
{
    const Metric *usual = catalog ? metrics_default(catalog->metrics, catalog->profile) : NULL;
    Measures measures = {0};
    if (!usual || (names && !measures_parse(&measures, catalog->metrics, names, NULL)))
        return (Measures){0};
    return names ? measures : measures_of(usual);
}

void interface_requery(Interface *interface)
{
    unload_windows(interface);
    Scene *scene = &interface->scene;
    scene->catalog = interface->feed->catalog;
    scene->question.query.lens = zoom_lens(interface);
    scene->question.measures = find_measures(scene->catalog, interface->metrics);
}

static void renew(Interface *interface)
{
    unload_windows(interface);
    if (interface->feed->poll)
        g_ptr_array_set_size(interface->scene.notices, 0);
    interface->feed->renew(interface->feed, interface->has_lines);
    interface_requery(interface);
}

static bool needs_lines(const Interface *interface)
{
    const Query *query = &interface->scene.question.query;
    Keys tested = lens_keys(&query->lens);
    return (keys_reads(&tested) | keys_reads(&query->keys)) & READS_LINES;
}

static void read_lines(Interface *interface)
{
    interface->has_lines = true;
    if (frame_table_naming(interface->scene.catalog->profile->frames).lines)
        return;
    Pen pen = pen_at(&interface->console, interface->console.height - 1);
    pen_cell(&pen, INK_BOLD, " Reading source lines…", -pen.width);
    console_end_frame(-1, 0);
    renew(interface);
}

static void take_notices(Interface *interface)
{
    Diagnostics *diagnostics = interface->feed->diagnostics;
    for (const char *notice; diagnostics && (notice = diagnostics_next(diagnostics));)
        g_ptr_array_add(interface->scene.notices, g_strdup(notice));
}

/* All query work is done here, for the one window that is shown. */
static Window *prepare_window(Interface *interface)
{
    if (!interface->has_lines && interface->scene.catalog && needs_lines(interface))
        read_lines(interface);
    take_notices(interface);
    frame_measure(interface);
    window_load(interface_window(interface), &interface->scene);
    return interface_window(interface);
}

/* True if the screen has changed. */
static bool poll_feed(Interface *interface)
{
    FeedNews news = interface->feed->poll(interface->feed);
    if (news == FEED_FRESH)
        renew(interface);
    interface->is_over |= news == FEED_OVER;
    return news != FEED_SAME;
}

void interface_press(Interface *interface, int key)
{
    g_clear_pointer(&interface->message, g_free);
    if (interface->prompt) {
        Prompt *prompt = g_steal_pointer(&interface->prompt);
        prepare_window(interface);
        if (prompt_press(prompt, interface, key) || interface->prompt)
            prompt_free(prompt);
        else
            interface->prompt = prompt;
        return;
    }
    Window *window = prepare_window(interface);
    Feed *feed = interface->feed;
    if (window->scene && window->type->press && window->type->press(window, interface, key))
        return;
    if (feed->press && feed->press(feed, interface, key))
        poll_feed(interface);
    else if (!window->scene || !window_navigate(window, key))
        commands_press(interface, key);
}

static void click(Interface *interface, int x, int y)
{
    Window *window = prepare_window(interface);
    int line = y - interface->rows_y;
    if (y == 0) {
        TabId tab = 0;
        while (tab < TAB_COUNT && x >= interface->tab_ends[tab])
            tab++;
        if (tab < TAB_COUNT)
            interface_show_tab(interface, tab);
    } else if (line >= 0 && line < interface->scene.height && !window->type->has_no_cursor &&
               window->top + (uint32_t)line < window->row_count) {
        bool was_on_row = window->cursor == window->top + (uint32_t)line;
        window_go_to(window, window->top + (uint32_t)line);
        if (window->type->click ? window->type->click(window, x, was_on_row) : was_on_row)
            interface_press(interface, PRESS_ENTER);
    }
}

/* Everything that is waiting is taken before the next frame. True if there was anything. */
static bool take_gestures(Interface *interface)
{
    bool any = false;
    for (Gesture gesture;
         !interface->is_over && (gesture = console_take(&interface->console)).kind != GESTURE_NONE;
         any = true) {
        if (gesture.kind == GESTURE_KEY)
            interface_press(interface, gesture.key);
        else if (gesture.kind == GESTURE_CLICK && !interface->prompt)
            click(interface, gesture.x, gesture.y);
        for (int i = 0; gesture.kind == GESTURE_WHEEL && i < WHEEL_ROWS; i++)
            interface_press(interface, gesture.key);
        interface->is_over |= gesture.kind == GESTURE_HANG_UP;
    }
    return any;
}

static void run_loop(Interface *interface)
{
    Feed *feed = interface->feed;
    int64_t next_tick_ms = 0;
    for (bool has_changed = true; !interface->is_over;) {
        if (has_changed) {
            prepare_window(interface);
            frame_draw(interface);
        }
        bool ticks = feed->poll && feed->tick_ms > 0;
        int64_t wait_ms = ticks ? MAX(next_tick_ms - g_get_monotonic_time() / 1000, 0) : -1;
        if (feed->rest)
            feed->rest(feed, true);
        bool is_readable = console_wait(feed->poll ? feed->descriptor : -1, (int)wait_ms);
        if (feed->rest)
            feed->rest(feed, false);
        has_changed = take_gestures(interface);
        int64_t now_ms = g_get_monotonic_time() / 1000;
        if (!interface->is_over && (is_readable || (ticks && now_ms >= next_tick_ms))) {
            next_tick_ms = now_ms + feed->tick_ms;
            has_changed |= poll_feed(interface);
        }
    }
}

static void make_tabs(Interface *interface)
{
    const Feed *feed = interface->feed;
    if (!feed->catalog && !feed->poll)
        return;
    interface->tabs[TAB_SUMMARY] = feed->health ? summary_window_new() : NULL;
    interface->tabs[TAB_LIST] = list_window_new();
    interface->tabs[TAB_TOP_DOWN] = tree_window_new(PATH_FROM_ROOT);
    interface->tabs[TAB_BOTTOM_UP] = tree_window_new(PATH_FROM_LEAF);
    interface->tabs[TAB_FLAME] = flame_window_new();
}

bool interface_run(Feed *feed, const Opening *opening, GError **error)
{
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) zooms = g_array_new(FALSE, FALSE, sizeof(Zoom));
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    Interface interface = {
        .feed = feed,
        .scene = {.question = opening->question, .health = feed->health, .notices = notices},
        .metrics = opening->metrics,
        .lens = opening->question.query.lens,
        .zooms = zooms,
        .stack = stack,
    };
    if (opening->question.query.keys.count == 0)
        interface.scene.question.query.keys = views[VIEW_FLAT].keys;
    make_tabs(&interface);
    Window *tab = interface.tabs[interface.tabs[opening->tab] ? opening->tab : TAB_LIST];
    interface_open(&interface, opening->window ? opening->window : tab);
    /* The opening filter can be edited and undone like one that was typed. */
    const char *filter = g_steal_pointer(&interface.lens.where);
    zoom_set_filter(&interface, filter ? filter : "");
    interface_requery(&interface);

    bool opened = console_open(&interface.console, opening->colour, error);
    if (opened) {
        pen_mix_inks(&interface.console);
        run_loop(&interface);
        console_close(&interface.console);
    }
    while (stack->len)
        pop_window(&interface);
    for (TabId id = 0; id < TAB_COUNT; id++)
        g_clear_pointer(&interface.tabs[id], window_free);
    g_clear_pointer(&interface.prompt, prompt_free);
    g_free(interface.message);
    return opened;
}
