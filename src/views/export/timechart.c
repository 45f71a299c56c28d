#include "views/export/timechart.h"

#include "query/amount.h"
#include "query/timeline_sheets.h"
#include "views/export/lane.h"
#include "views/export/notation.h"

#include <math.h>

enum {
    MARGIN = 12,
    PLOT_LEFT = 250,
    LABEL_COLUMNS = 26,
    TITLE_COLUMNS = 110,
    AXIS_TOP = 74,
    HEADING_HEIGHT = 26,
    LANE_HEIGHT = 16,
    MARK_HEIGHT = 13,
    COUNTER_HEIGHT = 26,
    GAP = 4,
    MARK_ROWS = 8,
    TICK_SPACING = 90,
    WAKEUP_SPACING = 3,
};

#define WAKEUP_COLOUR "#1a7f37"

typedef struct {
    Lane spells;
    Lane *marks; /* By depth. */
    uint32_t mark_rows;
    double last_wakeup;
} ThreadRows;

typedef struct {
    const Timeline *timeline;
    const Timechart *chart;
    Axis axis;
    int right;
    int bottom; /* Of what has been laid out. */
    Lane *cpus; /* By number. */
    ThreadRows *threads;
    Arena arena;
} Canvas;

static void add_heading(Canvas *canvas, const char *text)
{
    canvas->bottom += HEADING_HEIGHT;
    output_format(canvas->axis.output, "<text class=\"heading\" x=\"%d\" y=\"%d\">%s</text>\n",
                  MARGIN, canvas->bottom - 2 * GAP, text);
}

static Lane add_lane(Canvas *canvas, int height, const char *label, const char *figure)
{
    Output *output = canvas->axis.output;
    Lane lane = {canvas->bottom, height};
    canvas->bottom += height + GAP;
    int baseline = lane.top + height / 2 + GAP;
    output_format(output, "<text x=\"%d\" y=\"%d\">", MARGIN, baseline);
    output_xml_text(output, label, LABEL_COLUMNS);
    output_format(output, "</text><text class=\"figure\" x=\"%d\" y=\"%d\">%s</text>\n",
                  PLOT_LEFT - 2 * GAP, baseline, figure);
    return lane;
}

static bool is_on_cpu(const Spell *spell)
{
    return spell->cpu >= 0 && spell->cpu < MOST_CPUS_SHOWN;
}

static void lay_out_cpus(Canvas *canvas)
{
    const Timeline *timeline = canvas->timeline;
    g_autofree uint64_t *busy_ns = g_new0(uint64_t, MOST_CPUS_SHOWN);
    for (guint i = 0; i < timeline->spells->len; i++) {
        const Spell *spell = &g_array_index(timeline->spells, Spell, i);
        if (is_on_cpu(spell))
            busy_ns[spell->cpu] += spell->end - spell->start;
    }
    for (int cpu = 0, shown = 0; cpu < MOST_CPUS_SHOWN; cpu++) {
        if (!busy_ns[cpu])
            continue;
        if (shown++ == 0)
            add_heading(canvas, "CPUs");
        g_autofree char *label = g_strdup_printf("CPU %d", cpu);
        g_autofree char *share =
            g_strdup_printf("%.0f%%", 100 * (double)busy_ns[cpu] /
                                          (double)(timeline->last_time - timeline->first_time));
        canvas->cpus[cpu] = add_lane(canvas, LANE_HEIGHT, label, share);
    }
}

/* The mean of each column of pixels. Free it with g_free. */
static double *average_columns(const Canvas *canvas, const GArray *series)
{
    double *means = g_new0(double, (size_t)canvas->right + 1);
    const CounterPoint *points = (const void *)series->data;
    for (guint i = 0; i < series->len; i++) {
        double from = axis_x(&canvas->axis, points[i].time);
        double to = i + 1 < series->len ? axis_x(&canvas->axis, points[i + 1].time) : canvas->right;
        for (int x = (int)from; x < to && x <= canvas->right; x++)
            means[x] += points[i].value * (MIN(to, x + 1) - MAX(from, x));
    }
    return means;
}

static void draw_counter(Canvas *canvas, const CounterSeries *series)
{
    Output *output = canvas->axis.output;
    double peak = counter_peak(series);
    double top = series->unit == COUNTER_PERCENT ? MAX(peak, 100) : peak;
    g_autofree char *figure = counter_text(top, series->unit);
    Lane lane = add_lane(canvas, COUNTER_HEIGHT, series->name, figure);
    g_autofree double *means = average_columns(canvas, series->points);
    output_format(output, "<path class=\"counter\" d=\"M%d %d", PLOT_LEFT, lane.top + lane.height);
    long drawn = 0;
    for (int x = PLOT_LEFT; x < canvas->right; x++) {
        long tenths = top > 0 ? lround(CLAMP(means[x] / top, 0, 1) * lane.height * 10) : 0;
        if (tenths != drawn)
            output_format(output, "H%dV%.1f", x, lane.top + lane.height - (double)tenths / 10);
        drawn = tenths;
    }
    output_format(output, "H%dV%dZ\"/>\n", canvas->right, lane.top + lane.height);
}

static void draw_counters(Canvas *canvas)
{
    const GArray *counters = canvas->timeline->counters;
    for (guint i = 0, shown = 0; canvas->chart->shows_counters && i < counters->len; i++) {
        const CounterSeries *series = &g_array_index(counters, CounterSeries, i);
        if (series->pid)
            continue;
        if (shown++ == 0)
            add_heading(canvas, "The machine");
        draw_counter(canvas, series);
    }
}

static void lay_out_threads(Canvas *canvas)
{
    const GArray *cast = canvas->chart->cast;
    if (cast->len)
        add_heading(canvas, "Threads, and their time on a CPU");
    for (guint i = 0; i < cast->len; i++) {
        const CastMember *member = &g_array_index(cast, CastMember, i);
        const TimelineThread *thread = member->identity;
        bool follows_sibling = i > 0 && member[-1].identity->pid == thread->pid;
        g_autofree char *label =
            g_strdup_printf("%s%s %d", follows_sibling ? "└ " : "", thread->name, thread->tid);
        ThreadRows *rows = &canvas->threads[member->thread];
        rows->spells = add_lane(canvas, LANE_HEIGHT, label,
                                amount_text(member->running_ns, UNIT_NANOSECONDS).text);
        rows->mark_rows = MIN(member->mark_rows, MARK_ROWS);
        rows->marks = arena_new(&canvas->arena, Lane, rows->mark_rows + 1);
        for (uint32_t depth = 0; depth < rows->mark_rows; depth++) {
            rows->marks[depth] = (Lane){canvas->bottom - GAP + 1, MARK_HEIGHT};
            canvas->bottom += MARK_HEIGHT + 1;
        }
    }
    if (cast->len && canvas->chart->left_out) {
        canvas->bottom += LANE_HEIGHT;
        output_format(canvas->axis.output,
                      "<text class=\"note\" x=\"%d\" y=\"%d\">Other threads that ran: %u. "
                      "-n and -p choose which are shown.</text>\n",
                      MARGIN, canvas->bottom - GAP, canvas->chart->left_out);
    }
}

static bool is_highlighted(const Timechart *chart, const Spell *spell, const TimelineThread *thread)
{
    if (spell->state != SPELL_RUNNING)
        return false;
    return chart->highlighted_name
               ? cast_thread_is_called(thread, chart->highlighted_name)
               : chart->highlighted_ns && spell->end - spell->start >= chart->highlighted_ns;
}

static void draw_spells(Canvas *canvas)
{
    const Timeline *timeline = canvas->timeline;
    for (guint i = 0; i < timeline->spells->len; i++) {
        const Spell *spell = &g_array_index(timeline->spells, Spell, i);
        const TimelineThread *thread = timeline_thread(timeline, spell->thread);
        Span span = {spell->start, spell->end,
                     is_highlighted(canvas->chart, spell, thread) ? STYLE_HIGHLIGHT
                                                                  : (Style)spell->state};
        lane_draw(&canvas->threads[spell->thread].spells, &canvas->axis, &span);
        span.label = thread->name;
        if (is_on_cpu(spell))
            lane_draw(&canvas->cpus[spell->cpu], &canvas->axis, &span);
    }
    for (int cpu = 0; cpu < MOST_CPUS_SHOWN; cpu++)
        lane_flush(&canvas->cpus[cpu], &canvas->axis);
    for (ThreadId id = 0; id < timeline->threads->len; id++)
        lane_flush(&canvas->threads[id].spells, &canvas->axis);
}

static void draw_marks(Canvas *canvas)
{
    const Timeline *timeline = canvas->timeline;
    for (guint i = 0; i < timeline->marks->len; i++) {
        const Mark *mark = &g_array_index(timeline->marks, Mark, i);
        ThreadRows *rows = &canvas->threads[mark->thread];
        if (mark->depth < rows->mark_rows)
            lane_draw(&rows->marks[mark->depth], &canvas->axis,
                      &(Span){mark->start, mark->end, STYLE_MARK, mark->name, mark->detail});
    }
    for (ThreadId id = 0; id < timeline->threads->len; id++) {
        for (uint32_t depth = 0; depth < canvas->threads[id].mark_rows; depth++)
            lane_flush(&canvas->threads[id].marks[depth], &canvas->axis);
    }
}

/* A dot on the thread that was woken, and a line from its waker if that has a row. */
static void draw_wakeup(Canvas *canvas, const Wakeup *wakeup)
{
    Output *output = canvas->axis.output;
    ThreadRows *woken = &canvas->threads[wakeup->woken];
    double x = axis_x(&canvas->axis, wakeup->time);
    if (!woken->spells.height || x - woken->last_wakeup < WAKEUP_SPACING)
        return;
    woken->last_wakeup = x;
    int y = woken->spells.top + LANE_HEIGHT / 2;
    bool has_waker = wakeup->waker != NO_THREAD;
    if (has_waker && canvas->threads[wakeup->waker].spells.height)
        output_format(output, "<path class=\"wakeup\" d=\"M%.2f %dV%d\"/>", x,
                      canvas->threads[wakeup->waker].spells.top + LANE_HEIGHT / 2, y);
    output_format(output, "<circle cx=\"%.2f\" cy=\"%d\" r=\"1.6\"><title>", x, y);
    output_xml_text(output, timeline_thread(canvas->timeline, wakeup->woken)->name, TITLE_COLUMNS);
    output_text(output, " was woken by ");
    output_xml_text(
        output, has_waker ? timeline_thread(canvas->timeline, wakeup->waker)->name : "an interrupt",
        TITLE_COLUMNS);
    output_text(output, "</title></circle>\n");
}

static void print_legend(const Canvas *canvas, Output *output)
{
    const Timechart *chart = canvas->chart;
    int x = MARGIN;
    for (Style style = 0; style < STYLE_COUNT; style++) {
        if ((style == STYLE_MARK && !canvas->timeline->marks->len) ||
            (style == STYLE_HIGHLIGHT && !chart->highlighted_name && !chart->highlighted_ns))
            continue;
        output_format(output,
                      "<rect x=\"%d\" y=\"36\" width=\"11\" height=\"11\" fill=\"%s\"/>"
                      "<text x=\"%d\" y=\"46\">%s</text>\n",
                      x, style_looks[style].colour, x + 16, style_looks[style].meaning);
        x += 32 + 7 * (int)strlen(style_looks[style].meaning);
    }
    if (canvas->timeline->wakeups->len)
        output_format(output, "<circle cx=\"%d\" cy=\"42\" r=\"3\"/>", x + 5);
    output_format(output, "<text class=\"note\" x=\"%d\" y=\"46\">%s</text>\n", x + 16,
                  canvas->timeline->wakeups->len ? "wake-up" : "no wake-ups were recorded");
}

/* Ticks are 1, 2 or 5 times a power of ten apart. */
static void print_axis(const Canvas *canvas, Output *output)
{
    double least = MAX(TICK_SPACING / canvas->axis.pixels_per_ns, 1);
    double power = pow(10, floor(log10(least)));
    double step = power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
    bool in_seconds = step >= 1e8;
    for (int tick = 0;; tick++) {
        double x = PLOT_LEFT + tick * step * canvas->axis.pixels_per_ns;
        if (x > canvas->right)
            return;
        output_format(output, "<path class=\"tick\" d=\"M%.1f %dV%d\"/>", x, AXIS_TOP - LANE_HEIGHT,
                      canvas->bottom);
        if (x + TICK_SPACING / 2.0 < canvas->right)
            output_format(output, "<text class=\"note\" x=\"%.1f\" y=\"%d\">%.9g %s</text>\n",
                          x + GAP, AXIS_TOP - GAP, tick * step / (in_seconds ? 1e9 : 1e6),
                          in_seconds ? "s" : "ms");
    }
}

static void print_top(const Canvas *canvas, Output *output)
{
    const Timeline *timeline = canvas->timeline;
    uint32_t width = canvas->chart->width;
    int height = canvas->bottom + MARGIN;
    output_format(output,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%d\" "
                  "viewBox=\"0 0 %u %d\" font-family=\"monospace\" font-size=\"11\" "
                  "fill=\"#1f2328\">\n",
                  width, height, width, height);
    output_text(output, "<style>\n"
                        ".heading{font-weight:bold}\n"
                        ".figure{text-anchor:end}\n"
                        ".figure,.note{fill:#59636e}\n"
                        ".inside{font-size:10px;pointer-events:none}\n"
                        ".named{stroke:#fff;stroke-width:.4}\n"
                        ".tick{stroke:#dfe2e6}\n"
                        ".counter{fill:#9fd3c7;stroke:#3d8b7a;stroke-width:.5}\n"
                        ".wakeup{stroke:" WAKEUP_COLOUR ";stroke-width:.6;opacity:.5}\n"
                        "circle{fill:" WAKEUP_COLOUR "}\n"
                        "</style>\n"
                        "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    output_format(output, "<text class=\"heading\" font-size=\"13\" x=\"%d\" y=\"24\">", MARGIN);
    output_xml_text(output, canvas->chart->title, TITLE_COLUMNS);
    output_format(output, ": %s</text>\n",
                  amount_text(timeline->last_time - timeline->first_time, UNIT_NANOSECONDS).text);
    print_legend(canvas, output);
    print_axis(canvas, output);
}

/* The body is drawn first, since the top must say how high it is. */
void timechart_print(const Timeline *timeline, const Timechart *chart, Output *output)
{
    g_auto(Output) body;
    output_init(&body, -1, NULL);
    int right = (int)chart->width - MARGIN;
    double span = (double)MAX(timeline->last_time - timeline->first_time, 1);
    Canvas canvas = {timeline,
                     chart,
                     {&body, timeline->first_time, PLOT_LEFT, (right - PLOT_LEFT) / span},
                     right,
                     AXIS_TOP - LANE_HEIGHT};
    canvas.cpus = arena_new(&canvas.arena, Lane, MOST_CPUS_SHOWN);
    canvas.threads = arena_new(&canvas.arena, ThreadRows, timeline->threads->len + 1);
    lay_out_cpus(&canvas);
    draw_counters(&canvas);
    lay_out_threads(&canvas);
    draw_spells(&canvas);
    draw_marks(&canvas);
    for (guint i = 0; i < timeline->wakeups->len; i++)
        draw_wakeup(&canvas, &g_array_index(timeline->wakeups, Wakeup, i));
    print_top(&canvas, output);
    output_bytes(output, body.buffer->str, body.buffer->len);
    output_text(output, "</svg>\n");
    arena_clear(&canvas.arena);
}
