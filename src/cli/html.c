#include "views/html/html.h"

#include "cli/output_file.h"
#include "cli/runs.h"

typedef struct {
    RunsSettings runs;
    const char *output_path;
    bool open;
    bool source;
} HtmlSettings;

#define FIELD(name) offsetof(HtmlSettings, name)

static const Option options[] = {
    {'o', "output", "FILE", "Write the page here (default: profile.html; - is standard output)",
     option_string, FIELD(output_path)},
    {0, "open", NULL, "Open the page in the browser, with xdg-open", option_flag, FIELD(open)},
    {0, "source", NULL, "Hold the hot functions' source and assembly; --no-source leaves them out",
     option_flag, FIELD(source)},
    {0, "vs", NULL, "Compare the recordings before it with those after it", runs_parse_versus},
    {0},
};

/* They go both to the page and to standard error. `path` is NULL if there is one profile. */
static void pass_notices(Page *page, Diagnostics *diagnostics, const char *path)
{
    json_object *notices =
        json_object_object_get(page->index, "notices") ?: json_set_array(page->index, "notices");
    for (const char *notice; (notice = diagnostics_next(diagnostics));) {
        g_autofree char *text = path ? g_strconcat(path, ": ", notice, NULL) : g_strdup(notice);
        json_object_array_add(notices, json_text(text));
        terminal_say("warning: %s", text);
    }
}

static bool add_profile(Page *page, HtmlSettings *settings, GError **error)
{
    const Lens *lens = &settings->runs.query.lens;
    g_autoptr(Analysis) analysis = analysis_new(&settings->runs.input, &settings->runs.query,
                                                (Naming){.inlines = true}, NULL, error);
    if (!analysis)
        return false;
    const Metric *metric = analysis_metric(analysis, "a flame graph", error);
    if (!metric && analysis->measures.count)
        return false;
    page_add_overview(page, analysis->profile, &analysis->health, lens);
    html_add_profile(page, analysis->catalog, metric, lens, settings->source);
    pass_notices(page, analysis->diagnostics, NULL);
    return true;
}

typedef struct {
    Page *page;
    HtmlVersus *versus;
    const Lens *lens;
    json_object *paths[SIDE_COUNT];
} Comparer;

/* The overview is of the last run. */
static void add_run(void *data, Side side, const char *path, const Analysis *analysis,
                    const GPtrArray *comparisons)
{
    const Comparer *comparer = data;
    json_object_array_add(comparer->paths[side], json_text(path));
    page_add_overview(comparer->page, analysis->profile, &analysis->health, comparer->lens);
    html_versus_add_run(comparer->versus, side, analysis->catalog, comparisons);
    pass_notices(comparer->page, analysis->diagnostics, path);
}

static bool add_comparison(Page *page, RunsSettings *runs, GError **error)
{
    g_autoptr(HtmlVersus) versus = html_versus_new(page, &runs->query.lens);
    Comparer comparer = {
        page,
        versus,
        &runs->query.lens,
        {json_set_array(page->index, "oldRuns"), json_set_array(page->index, "newRuns")},
    };
    g_autoptr(GPtrArray) comparisons = runs_compare(runs, add_run, &comparer, error);
    if (comparisons)
        html_versus_finish(versus, comparisons);
    return comparisons != NULL;
}

static bool check_output(const HtmlSettings *settings, GError **error)
{
    const char *path = settings->output_path;
    if (g_str_equal(path, "-"))
        return !settings->open || error_set(error, "--open needs a file; name one with -o");
    return input_check_output(&settings->runs.input, path, error);
}

static bool write_page(Page *page, const char *path, GError **error)
{
    g_auto(OutputFile) file;
    if (!output_file_open(&file, path, error))
        return false;
    page_write(page, &file.output);
    bool written = output_file_finish(&file, 0666, error);
    if (written && !g_str_equal(path, "-"))
        terminal_say("wrote %s", path);
    return written;
}

static bool open_page(const char *path, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    char *argv[] = {"xdg-open", absolute, NULL};
    return g_spawn_async(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL) ||
           error_set(error, "cannot run xdg-open; install xdg-utils, or open %s yourself",
                     absolute);
}

static int run_html(void *data, const Invocation *invocation, GError **error)
{
    HtmlSettings *settings = data;
    g_auto(Page) page;
    page_init(&page);
    bool done = check_output(settings, error) &&
                (settings->runs.old_count ? add_comparison(&page, &settings->runs, error)
                                          : add_profile(&page, settings, error)) &&
                write_page(&page, settings->output_path, error) &&
                (!settings->open || open_page(settings->output_path, error));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command html_command = {
    .name = "html",
    .summary = "Write one page, with a timeline and a flame graph, to look at and to send",
    .operands = "[RECORDING... | OLD... --vs NEW...]",
    .examples = "sonde html --open\n"
                "sonde html --no-source -o bug-report.html\n"
                "sonde html before.data --vs after.data\n",
    .groups = {{options},
               {metric_options, FIELD(runs.query)},
               {lens_options, FIELD(runs.query)},
               {sample_options, FIELD(runs.query)},
               {input_options, FIELD(runs.input)},
               {vmlinux_options, FIELD(runs.input)}},
    .defaults = &(const HtmlSettings){.runs.input = INPUT_DEFAULTS,
                                      .output_path = "profile.html",
                                      .source = true},
    .settings_size = sizeof(HtmlSettings),
    .run = run_html,
    .take_operand = runs_take_recording,
};
