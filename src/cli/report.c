#include "cli/browse.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "profile/chronicle.h"
#include "query/timeline_sheets.h"
#include "query/views.h"
#include "views/text/header.h"
#include "views/text/stats.h"
#include "views/text/summary.h"
#include "views/text/tasks.h"
#include "views/tui/windows.h"

#include <unistd.h>

enum {
    SUMMARY_WIDTH_IN_PIPE = 100,
};

typedef struct {
    ViewSettings shown;
    bool tui;
    bool list;
    bool stats;
    bool tasks;
    bool marks;
    bool counters;
    bool header_only;
    TableSettings perf;
    QuerySettings query;
    InputSettings input;
} ReportSettings;

#define FIELD(name) offsetof(ReportSettings, name)

static const Option options[] = {
    {0, "tui", NULL, "Open the terminal interface, or fail if there is no terminal", option_flag,
     FIELD(tui)},
    {0, "list", NULL, "Name the metrics, dimensions and views that the recording has", option_flag,
     FIELD(list)},
    {0, "tasks", NULL, "Show the process tree, with command lines", option_flag, FIELD(tasks)},
    {0, "marks", NULL, "Sum up the spans that the program marked", option_flag, FIELD(marks)},
    {0, "counters", NULL, "Sum up CPU use, memory, faults and I/O", option_flag, FIELD(counters)},
    {0, "stats", NULL, "Count the records of each type", option_flag, FIELD(stats)},
    {0, "header-only", NULL, "Print only what the recording says of itself", option_flag,
     FIELD(header_only)},
    {0},
};

static Question make_question(const ReportSettings *settings, ViewId view)
{
    return table_question(&settings->perf, &settings->query.lens, view);
}

static Sheet *answer(const ReportSettings *settings, const Analysis *analysis, ViewId view,
                     GError **error)
{
    if (settings->list)
        return offer_sheet(analysis->catalog);
    return analysis_answer(analysis, make_question(settings, view), view,
                           settings->shown.callers_of, error);
}

static bool print_sheet(const ReportSettings *settings, const Analysis *analysis, ViewId view,
                        Output *output, GError **error)
{
    g_autoptr(Sheet) sheet = answer(settings, analysis, view, error);
    terminal_warn(analysis->diagnostics);
    if (sheet)
        sheet_print(output, sheet, settings->shown.format, terminal_width());
    return sheet != NULL;
}

static void print_table(const ReportSettings *settings, const Analysis *analysis, Output *output)
{
    TableLayout layout = table_complete_layout(&settings->perf);
    const Metric *metric = analysis->measures.items[0].metric;
    Keys tested = lens_keys(&settings->query.lens);
    bool joins_events =
        keys_have(&layout.keys, DIMENSION_EVENT) || keys_have(&tested, DIMENSION_EVENT);
    layout.metric = settings->query.metrics || joins_events ? metric : NULL;
    layout.lens = settings->query.lens;
    layout.only = settings->query.only;
    g_autoptr(Table) table = table_new(analysis->catalog, &layout);
    const Metric *any = metrics_find(analysis->catalog->metrics, "samples");
    if (settings->perf.asked_for_graph && layout.graph.style != GRAPH_NONE && any &&
        !any->has_stacks)
        diagnostics_add(analysis->diagnostics,
                        "there are no call graphs, as the recording has no stacks: record with -g");
    if (layout.quiet || layout.separator)
        terminal_warn(analysis->diagnostics);
    table_print(table, output);
}

static void print_summary(const ReportSettings *settings, const Analysis *analysis, Output *output)
{
    Screen screen = {terminal_width() ? terminal_width() : SUMMARY_WIDTH_IN_PIPE,
                     terminal_has_colour()};
    summary_print(output, &screen, analysis->catalog, analysis->measures.items[0].metric,
                  &settings->query.lens, &analysis->health);
}

/* Of perf's table. With --metric, the flat list may stand in for it, and that shows totals. */
static bool needs_callers(const ReportSettings *settings, const TableLayout *layout)
{
    Keys tested = lens_keys(&settings->query.lens);
    for (uint32_t i = 0; i < tested.count; i++) {
        if (dimension_of(tested.ids[i])->scope == SCOPE_PLACE)
            return true;
    }
    return layout->children || layout->graph.style != GRAPH_NONE || settings->query.metrics;
}

/* The summary and perf's table show one metric as text. The flat list stands in for them. */
static bool report_query(ReportSettings *settings, Output *output, GError **error)
{
    ViewId view = settings->shown.view ? (ViewId)(settings->shown.view - views) : VIEW_SUMMARY;
    bool is_table = !settings->shown.view && table_is_asked_for(&settings->perf);
    if (view == VIEW_SUMMARY && (settings->shown.format != FORMAT_TEXT || settings->list))
        view = VIEW_FLAT;
    TableLayout layout = table_complete_layout(&settings->perf);
    Keys keys =
        view == VIEW_SUMMARY && is_table ? layout.keys : make_question(settings, view).query.keys;
    Naming naming = view == VIEW_SUMMARY && is_table ? table_naming(&layout)
                                                     : (Naming){.inlines = !settings->list};
    if (view == VIEW_SUMMARY && is_table && !needs_callers(settings, &layout))
        settings->input.max_stack = 1;
    g_autoptr(Analysis) analysis =
        analysis_new(&settings->input, &settings->query, naming, &keys, error);
    if (!analysis)
        return false;
    if (view == VIEW_SUMMARY && (analysis->measures.count > 1 || analysis->measures.items[0].per))
        view = VIEW_FLAT;
    if (views[view].needs_stacks && settings->perf.asked_for_keys)
        diagnostics_add(analysis->diagnostics,
                        "this view is of functions, whatever --sort says; to group by other keys, "
                        "use --view flat");
    if (view != VIEW_SUMMARY)
        return print_sheet(settings, analysis, view, output, error);
    (is_table ? print_table : print_summary)(settings, analysis, output);
    return true;
}

static bool print_for_programs(const ReportSettings *settings, Sheet *sheet, Output *output)
{
    sheet_print(output, sheet, settings->shown.format, 0);
    sheet_free(sheet);
    return true;
}

static bool wants_printing(const ReportSettings *settings)
{
    return settings->shown.has_format || settings->list || settings->stats || settings->tasks ||
           settings->marks || settings->counters || settings->header_only ||
           settings->shown.view == &views[VIEW_LATENCY] || table_is_only_printed(&settings->perf);
}

/* Without --view, perf's options say which window is nearest to what perf would show. */
static ViewId first_view(const ReportSettings *settings)
{
    const TableSettings *perf = &settings->perf;
    if (settings->shown.view)
        return (ViewId)(settings->shown.view - views);
    if (!perf->asked_for_keys &&
        (perf->inverted || (perf->asked_for_graph && perf->table.graph.style != GRAPH_NONE)))
        return table_complete_layout(perf).order == PATH_FROM_ROOT ? VIEW_TOP_DOWN : VIEW_BOTTOM_UP;
    return table_is_asked_for(perf) ? VIEW_FLAT : VIEW_SUMMARY;
}

static TabId first_tab(ViewId view, const Measures *measures)
{
    if (view == VIEW_TOP_DOWN || view == VIEW_BOTTOM_UP)
        return view == VIEW_TOP_DOWN ? TAB_TOP_DOWN : TAB_BOTTOM_UP;
    bool is_one_metric = measures->count <= 1 && !measures->items[0].per;
    return view == VIEW_SUMMARY && is_one_metric ? TAB_SUMMARY : TAB_LIST;
}

static bool report_interface(ReportSettings *settings, GError **error)
{
    ViewId view = first_view(settings);
    Question question = make_question(settings, view);
    question.percent_limit = settings->perf.table.percent_limit;
    settings->query.is_interactive = true;
    g_autoptr(Analysis) analysis = analysis_new(
        &settings->input, &settings->query, (Naming){.inlines = true}, &question.query.keys, error);
    if (!analysis)
        return false;
    Opening opening = {question, settings->query.metrics, first_tab(view, &analysis->measures)};
    if (!opening.metrics && keys_have(&question.query.keys, DIMENSION_EVENT))
        opening.metrics = "samples";
    if (view == VIEW_CALLERS) {
        g_autoptr(Sheet) sheet = answer(settings, analysis, view, error);
        if (!sheet) {
            terminal_warn(analysis->diagnostics);
            return false;
        }
        opening.window =
            callers_window_new(settings->shown.callers_of,
                               lens_test(DIMENSION_FUNCTION, settings->shown.callers_of, true));
    }
    return browse(analysis, &settings->input, opening, error);
}

static bool report_stats(ReportSettings *settings, Output *output, GError **error)
{
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    if (!recording || !recording_replay(recording, NULL, NULL, error))
        return false;
    progress_end(recording_options(recording)->progress);
    input_print_notices(recording);
    if (settings->shown.format != FORMAT_TEXT)
        return print_for_programs(settings, stats_sheet(recording), output);
    if (settings->perf.table.show_header)
        header_print(output, recording_header(recording));
    stats_print(output, recording);
    return true;
}

static bool report_tasks(ReportSettings *settings, Output *output, GError **error)
{
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    g_autoptr(Lineage) lineage = recording ? lineage_load(recording, error) : NULL;
    if (!lineage)
        return false;
    input_print_notices(recording);
    if (settings->shown.format != FORMAT_TEXT)
        return print_for_programs(settings,
                                  tasks_sheet(lineage, settings->perf.table.percent_limit), output);
    if (settings->perf.table.show_header)
        header_print(output, recording_header(recording));
    TasksLayout layout = {
        .percent_limit = settings->perf.table.percent_limit,
        .width = terminal_width(),
        .quiet = settings->perf.table.quiet,
    };
    tasks_print(output, lineage, &layout);
    return true;
}

static bool report_timeline(ReportSettings *settings, Output *output, GError **error)
{
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    g_autoptr(Timeline) timeline = recording ? chronicle_read(recording, error) : NULL;
    if (!timeline)
        return false;
    g_autoptr(Sheet) sheet = settings->marks ? marks_sheet(timeline) : counters_sheet(timeline);
    if (sheet_row_count(sheet) == 0)
        diagnostics_add(recording_diagnostics(recording), "the recording has no %s",
                        settings->marks ? "marks; a command that sonde starts can make them with "
                                          "sonde/mark.h"
                                        : "counters; sonde record reads them every 50 ms, unless "
                                          "it is given --no-counters");
    terminal_warn(recording_diagnostics(recording));
    sheet_print(output, sheet, settings->shown.format, terminal_width());
    return true;
}

static bool report_header(ReportSettings *settings, Output *output, GError **error)
{
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    if (!recording || !recording_read_header(recording, error))
        return false;
    const Header *header = recording_header(recording);
    if (header->run.call_graph == CALL_GRAPH_IN_KERNEL && !header->is_pipe &&
        !recording_read_run_end(recording, error))
        return false;
    progress_end(recording_options(recording)->progress);
    terminal_warn(recording_diagnostics(recording));
    header_print(output, recording_header(recording));
    return true;
}

static bool check_options(const ReportSettings *settings, GError **error)
{
    bool is_asked = lens_keys(&settings->query.lens).count || settings->query.metrics;
    if ((settings->stats || settings->tasks) && is_asked)
        return error_set(error, "--stats and --tasks show the whole recording; to filter it or "
                                "choose a metric, use --sort event or --sort process");
    if ((settings->marks || settings->counters) &&
        (is_asked || settings->marks == settings->counters))
        return error_set(error, "--marks and --counters each sum up the whole recording; give one, "
                                "without a filter or a metric");
    if (settings->shown.view == &views[VIEW_CALLERS] && !settings->shown.callers_of)
        return error_set(error, "say whose callers to show, with --callers FUNCTION");
    if (settings->tui && wants_printing(settings))
        return error_set(error, "--tui does not go with options that print, such as --stdio or "
                                "--format; leave out one or the other");
    return true;
}

/* Not errors, since perf's scripts may give such lines. */
static void warn_of_unused_options(const ReportSettings *settings)
{
    int views_asked = settings->stats + settings->tasks + settings->marks + settings->counters +
                      settings->list + (settings->shown.view != NULL);
    if (views_asked > 1)
        terminal_say("warning: --view, --callers, --list, --stats, --tasks, --marks and --counters "
                     "each choose what to show, and only one is shown; give one");
    if (settings->header_only && settings->shown.format != FORMAT_TEXT)
        terminal_say("warning: --header-only prints only text; leave out --format");
}

static bool report(ReportSettings *settings, Output *output, GError **error)
{
    if (!check_options(settings, error))
        return false;
    warn_of_unused_options(settings);
    if (settings->header_only)
        return report_header(settings, output, error);
    if (settings->stats)
        return report_stats(settings, output, error);
    if (settings->tasks)
        return report_tasks(settings, output, error);
    if (settings->marks || settings->counters)
        return report_timeline(settings, output, error);
    if (settings->tui)
        return console_check(error) && report_interface(settings, error);
    if (!wants_printing(settings) && console_check(NULL))
        return report_interface(settings, error);
    return report_query(settings, output, error);
}

static int run_report(void *settings, const Invocation *invocation, GError **error)
{
    g_auto(Output) output;
    output_init(&output, STDOUT_FILENO, "standard output");
    bool reported = report(settings, &output, error) && output_flush(&output, error);
    return reported ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void forget_requests(void *data)
{
    table_forget_requests(&((ReportSettings *)data)->perf);
}

const Command report_command = {
    .name = "report",
    .summary = "Show where the time went",
    .examples = "sonde report\n"
                "sonde report --view top-down --hide libc\n"
                "sonde report --callers malloc\n"
                "sonde report --where 'comm == \"worker*\" && time > 1.5s'\n"
                "sonde report --metric instructions/cycles --format csv\n"
                "sonde report --stdio --no-children -g none --sort comm,dso,sym\n",
    .groups = {{view_options, FIELD(shown)},
               {options},
               {metric_options, FIELD(query)},
               {lens_options, FIELD(query)},
               {sample_options, FIELD(query)},
               {table_options, FIELD(perf)},
               {input_options, FIELD(input)},
               {vmlinux_options, FIELD(input)},
               {other_perf_report_options}},
    .defaults = &(const ReportSettings){.perf = TABLE_DEFAULTS, .input = INPUT_DEFAULTS},
    .settings_size = sizeof(ReportSettings),
    .run = run_report,
    .configured = forget_requests,
};
