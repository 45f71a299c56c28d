#include "cli/top_screen.h"

#include "views/tui/interface.h"
#include "views/tui/windows.h"

enum {
    TICK_MS = 50,
    /* The first samples are shown at once, whatever the delay. */
    FIRST_DELAY_US = 200 * 1000,
};

typedef struct {
    Feed feed;
    Top *top;
    GPtrArray *lasting_notices; /* The recorder's, which every frame repeats. */
    WatchState state;
    bool is_paused;
    bool is_due;       /* The next renewal takes in new samples. */
    bool is_final;     /* The frame was made after the stream had ended. */
    bool has_restated; /* The status line has changed. */
    int64_t rest_until_us;
    GError *failure;
} LiveFeed;

/* On a slow machine the frames come less often, and leave time for the keys and the recorder. */
static void renew(Feed *feed, bool with_lines)
{
    LiveFeed *live = (LiveFeed *)feed;
    Top *top = live->top;
    int64_t start_us = g_get_monotonic_time();
    if (live->is_due) {
        top_advance(top, with_lines);
        live->is_final = live->state != WATCH_RUNNING;
    }
    live->is_due = false;
    top_analyse(top, with_lines, live->failure ? NULL : &live->failure);
    for (const char *notice; (notice = diagnostics_next(top->diagnostics));)
        g_ptr_array_add(live->lasting_notices, (char *)notice);
    for (guint i = 0; i < live->lasting_notices->len; i++)
        diagnostics_add(top->analysis.diagnostics, "%s", (char *)live->lasting_notices->pdata[i]);
    feed->catalog = top->analysis.catalog;
    feed->diagnostics = top->analysis.diagnostics;
    int64_t now_us = g_get_monotonic_time();
    live->rest_until_us = now_us + 2 * (now_us - start_us);
}

static bool wants_frame(const LiveFeed *live)
{
    const Top *top = live->top;
    if (live->is_paused || live->state != WATCH_RUNNING)
        return !live->is_paused && !live->is_final;
    int64_t delay_us = top->settings->delay_us;
    int64_t due_us =
        top->frame_us + (top->live->health.samples ? delay_us : MIN(delay_us, FIRST_DELAY_US));
    return g_get_monotonic_time() >= MAX(due_us, live->rest_until_us);
}

static FeedNews poll_stream(Feed *feed)
{
    LiveFeed *live = (LiveFeed *)feed;
    WatchState state = watch_wait(live->top->watch, 0);
    bool has_restated = live->has_restated || state != live->state;
    live->has_restated = false;
    live->state = state;
    if (state == WATCH_INTERRUPTED || live->failure)
        return FEED_OVER;
    live->is_due |= wants_frame(live);
    if (live->is_due)
        return FEED_FRESH;
    return has_restated ? FEED_RESTATED : FEED_SAME;
}

static void rest(Feed *feed, bool begins)
{
    (begins ? recent_unlock : recent_lock)(((LiveFeed *)feed)->top->recent);
}

static void draw_status(Feed *feed, Pen *pen)
{
    const LiveFeed *live = (LiveFeed *)feed;
    if (live->is_paused)
        pen_text(pen, INK_WARNING, " Paused");
    else
        pen_text(pen, INK_ACCENT, live->is_final ? " Ended" : " Live");
    g_autofree char *status = top_status(live->top);
    pen_text(pen, INK_PLAIN, " ");
    pen_cell(pen, INK_PLAIN, status, -pen_room(pen));
}

static bool accept_path(Interface *interface, const char *path, void *data, GError **error)
{
    const Top *top = data;
    if (!top_save(top, path, error))
        return false;
    interface_say(interface, "Saved %" G_GUINT64_FORMAT " samples in %s", top->live->health.samples,
                  path);
    return true;
}

static bool press(Feed *feed, Interface *interface, int key)
{
    LiveFeed *live = (LiveFeed *)feed;
    if (key == 'p' || key == 'f') {
        live->is_paused = !live->is_paused;
        live->has_restated = true;
    } else if (key == 'z' && live->state == WATCH_RUNNING) {
        recent_empty(live->top->recent);
        live->is_paused = false;
        live->is_due = true;
    } else if (key == 'S') {
        g_autofree char *path = top_unused_path("perf.data");
        interface_ask(interface,
                      &(Request){"Save as", "A new file, for sonde report or perf to read",
                                 accept_path, live->top},
                      path);
    } else {
        return false;
    }
    return true;
}

static const KeyHelp keys[] = {
    {"p", "Pause the screen, or go on; sampling never stops. Also f", "pause"},
    {"S", "Save the samples as a recording", "save"},
    {"z", "Forget the samples so far"},
    {0},
};

bool top_show(Top *top, GError **error)
{
    g_autoptr(GPtrArray) notices = g_ptr_array_new();
    LiveFeed live = {
        .feed = {.renew = renew,
                 .poll = poll_stream,
                 .rest = rest,
                 .descriptor = -1,
                 .tick_ms = TICK_MS,
                 .draw_status = draw_status,
                 .press = press,
                 .keys = keys},
        .top = top,
        .lasting_notices = notices,
        .is_due = true,
    };
    static const TabId tabs[VIEW_COUNT] = {
        [VIEW_TOP_DOWN] = TAB_TOP_DOWN, [VIEW_BOTTOM_UP] = TAB_BOTTOM_UP};
    const TopSettings *settings = top->settings;
    Opening opening = {top->question, settings->query.metrics,
                       tabs[top->view] ? tabs[top->view] : TAB_LIST,
                       .colour = terminal_has_colour()};
    const char *function = settings->shown.callers_of;
    if (function)
        opening.window =
            callers_window_new(function, lens_test(DIMENSION_FUNCTION, function, true));
    recent_lock(top->recent);
    renew(&live.feed, false);
    bool shown = interface_run(&live.feed, &opening, error);
    recent_unlock(top->recent);
    if (shown && live.failure)
        g_propagate_error(error, live.failure);
    return shown && !live.failure;
}
