/* Windows that show what a text view prints: the summary, the warnings and the header. */
#include "views/text/header.h"
#include "views/text/summary.h"
#include "views/tui/windows.h"

enum {
    FEWEST_FUNCTIONS = 3,
    MOST_FUNCTIONS = 20,
    OTHER_LINES = 12, /* Of a usual summary, besides its functions and warnings. */
};

typedef struct Page Page;
struct Page {
    Window window;
    void (*print)(Output *output, const Scene *scene, Screen *screen);
    char **lines;
    const Function **functions; /* By line; NULL for one that is about none. */
};

static void load(Window *window, const Scene *scene)
{
    Page *page = (Page *)window;
    g_auto(Output) output;
    output_init(&output, -1, NULL);
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(SummaryLink));
    page->print(&output, scene,
                &(Screen){MAX(scene->width - 2, 0), true, scene->notices, .links = links});
    g_autofree char *text = g_strndup(output.buffer->str, output.buffer->len);
    page->lines = g_strsplit(g_strchomp(text), "\n", 0);
    window->row_count = g_strv_length(page->lines);
    page->functions = g_new0(const Function *, window->row_count + 1);
    size_t end = 0;
    for (uint32_t row = 0, next = 0; row < window->row_count && next < links->len; row++) {
        end += strlen(page->lines[row]) + 1;
        if (g_array_index(links, SummaryLink, next).offset >= end)
            continue;
        if (next == 0 && !window->is_placed)
            window->cursor = row;
        page->functions[row] = g_array_index(links, SummaryLink, next++).function;
    }
}

static void unload(Window *window)
{
    g_strfreev(((Page *)window)->lines);
    g_free((void *)((Page *)window)->functions);
}

static void free_page(Window *window)
{
    g_free(window);
}

/* Names have been made printable, so any escape sequence is one of the summary's styles. */
static void draw_row(Window *window, uint32_t row, Pen *pen)
{
    static const struct {
        const char *style;
        Ink ink;
    } styles[] = {{SUMMARY_BOLD, INK_BOLD}, {SUMMARY_DIM, INK_DIM}, {SUMMARY_YELLOW, INK_WARNING}};
    pen_text(pen, INK_PLAIN, " ");
    Ink ink = INK_PLAIN;
    for (const char *next = ((Page *)window)->lines[row]; *next;) {
        g_autofree char *text = g_strndup(next, strcspn(next, "\033"));
        pen_text(pen, ink, text);
        next += strlen(text);
        ink = INK_PLAIN;
        for (size_t i = 0; i < G_N_ELEMENTS(styles); i++)
            ink = g_str_has_prefix(next, styles[i].style) ? styles[i].ink : ink;
        next += strcspn(next, "m");
        next += *next != '\0';
    }
}

static bool is_skipped(Window *window, uint32_t row)
{
    return !((Page *)window)->functions[row];
}

/* A function may be in several lists, which blank lines part. */
static uint64_t identify(Window *window, uint32_t row)
{
    const Page *page = (Page *)window;
    uint64_t list = 0;
    for (uint32_t i = 0; i < row; i++)
        list += !*page->lines[i];
    return page->functions[row] ? function_identity(page->functions[row]) + list : row;
}

static Topic topic(Window *window, uint32_t row)
{
    return (Topic){((Page *)window)->functions[row]};
}

static bool matches(Window *window, uint32_t row, const char *sought)
{
    const Page *page = (Page *)window;
    return page->functions[row] ? function_matches(page->functions[row], sought)
                                : text_find(page->lines[row], sought) != NULL;
}

static const KeyHelp summary_keys[] = {
    {"Enter", "Annotate this function", "annotate"},
    {"c", .hint = "callers"},
    {0},
};

#define PAGE_FUNCTIONS                                                                             \
    .works_without_samples = true, .follows_size = true, .load = load, .unload = unload,           \
    .free = free_page, .draw_row = draw_row, .matches = matches

static const WindowType summary_type = {
    "Summary",      summary_keys,         PAGE_FUNCTIONS,
    .topic = topic, .identify = identify, .is_skipped = is_skipped,
};

static const WindowType text_type = {"Text", .has_no_cursor = true, PAGE_FUNCTIONS};

static Window *page_new(Window window, void (*print)(Output *, const Scene *, Screen *))
{
    Page *page = g_new(Page, 1);
    *page = (Page){window, print};
    return &page->window;
}

static void print_summary(Output *output, const Scene *scene, Screen *screen)
{
    const Question *question = &scene->question;
    const Metric *metric =
        question->measures.count ? measure_weight(question->measures.items[0]) : NULL;
    int room = scene->height - OTHER_LINES - 2 * (int)scene->notices->len;
    screen->function_rows = CLAMP(room / 2, FEWEST_FUNCTIONS, MOST_FUNCTIONS);
    summary_print(output, screen, scene->catalog, metric, &question->query.lens, scene->health);
}

Window *summary_window_new(void)
{
    return page_new((Window){&summary_type}, print_summary);
}

static void print_warnings(Output *output, const Scene *scene, Screen *screen)
{
    summary_print_notices(output, screen);
}

Window *warnings_window_new(void)
{
    return page_new(
        (Window){&text_type, .title = g_strdup("Warnings"), .excuse = "There are no warnings."},
        print_warnings);
}

static void print_headers(Output *output, const Scene *scene, Screen *screen)
{
    const GPtrArray *recordings = scene->catalog ? scene->catalog->profile->recordings : NULL;
    for (guint i = 0; recordings && i < recordings->len; i++)
        header_print(output, recording_header(g_ptr_array_index(recordings, i)));
}

Window *header_window_new(void)
{
    return page_new(
        (Window){&text_type, .title = g_strdup("Header"), .excuse = "There is no recording."},
        print_headers);
}
