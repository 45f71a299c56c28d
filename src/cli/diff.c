#include "cli/query.h"
#include "query/comparison_sheet.h"

#include <math.h>
#include <unistd.h>

enum {
    EXIT_REGRESSION = 1,
    EXIT_TROUBLE = 2,
};

#define TEXT_PERCENT_LIMIT 0.5

typedef struct {
    uint32_t old_count; /* 0 without --vs. */
    Keys keys;
    bool totals;
    double fail_above;    /* Infinite unless given. */
    double percent_limit; /* Negative unless given. */
    SheetFormat format;
    QuerySettings query;
    InputSettings input;
} DiffSettings;

static bool take_recording(void *settings, const char *value, GError **error)
{
    return input_add(&((DiffSettings *)settings)->input, value, error);
}

static bool parse_versus(void *field, const char *value, GError **error)
{
    DiffSettings *settings = field;
    if (settings->old_count || !settings->input.path_count)
        return error_set(error, "give it once, between the old recordings and the new ones");
    settings->old_count = settings->input.path_count;
    return true;
}

static bool parse_keys(void *field, const char *value, GError **error)
{
    if (!keys_parse(field, value, error))
        return false;
    return !keys_have(field, DIMENSION_TIMESTAMP) ||
           error_set(error, "no two runs have the same timestamps; use time");
}

/* Unlike a share, a slowdown may be above 100%. */
static bool parse_slowdown(void *field, const char *value, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);
    if (end == value || (*end && !g_str_equal(end, "%")) || !isfinite(percent) || percent < 0)
        return error_set(error, "'%s' is not a percentage, such as 10%%", value);
    *(double *)field = percent;
    return true;
}

static bool refuse_percentage(void *field, const char *value, GError **error)
{
    return error_set(error, "diff compares costs, and not shares; leave it out");
}

#define FIELD(name) offsetof(DiffSettings, name)

static const Option options[] = {
    {0, "vs", NULL, "Part repeated runs: the old ones before it, the new ones after", parse_versus},
    {0, "fail-above", "PERCENT", "Exit with 1 if anything is surely slower by more than this",
     parse_slowdown, FIELD(fail_above)},
    {0, "total", NULL, "Compare total cost, which includes what a function calls", option_flag,
     FIELD(totals)},
    {0, "children", NULL, NULL, option_flag, FIELD(totals)},
    {'s', "sort", "KEY,...", "Make a row for each value of these (default: function,object)",
     parse_keys, FIELD(keys)},
    {0, "percent-limit", "PERCENT", "Leave out cheaper rows that have no verdict (in text: 0.5)",
     option_percent, FIELD(percent_limit)},
    {0, "format", "FORMAT", "Print the table as text, csv or json", option_format, FIELD(format)},
    {0, "metric", "NAME,...", "Compare cpu, samples or an event", option_metrics,
     FIELD(query.metrics)},
    {0, "percentage", "MODE", .parse = refuse_percentage},
    {0},
};

static bool settle_recordings(DiffSettings *settings, GError **error)
{
    InputSettings *input = &settings->input;
    if (settings->old_count)
        return settings->old_count < input->path_count ||
               error_set(error, "name the new recordings after --vs");
    settings->old_count = 1;
    if (input->path_count > 2)
        return error_set(error, "put --vs between the old recordings and the new ones");
    return (input->path_count > 0 || input_add(input, "perf.data.old", error)) &&
           (input->path_count > 1 || input_add(input, "perf.data", error));
}

/* There is a comparison for each metric. Without --metric, the first recording chooses. */
static bool add_metrics(const DiffSettings *settings, GPtrArray *comparisons, Side side,
                        const Analysis *analysis, GError **error)
{
    if (analysis->measures.count == 0)
        return error_set(error, "it has no samples; record a longer run, or more often with -F");
    for (uint32_t i = 0; i < analysis->measures.count; i++) {
        Measure measure = analysis->measures.items[i];
        if (measure.per)
            return error_set(error,
                             "a ratio is not a cost, and cannot be slower or faster; "
                             "compare its parts, with --metric %s,%s",
                             measure.metric->name, measure.per->name);
        ComparisonQuery query = {settings->keys, settings->query.lens, settings->totals};
        if (i == comparisons->len)
            g_ptr_array_add(comparisons, comparison_new(&query));
        Comparison *comparison = g_ptr_array_index(comparisons, i);
        const Metric *same = comparison->metric && !settings->query.metrics
                                 ? metrics_find(analysis->catalog->metrics, comparison->metric)
                                 : NULL;
        if (!comparison_add_run(comparison, side, analysis->catalog, same ? same : measure.metric,
                                analysis->diagnostics, error))
            return false;
    }
    return true;
}

static bool add_run(const DiffSettings *settings, GPtrArray *comparisons, uint32_t index,
                    GError **error)
{
    InputSettings input = settings->input;
    input.path = input_path(&settings->input, index);
    input.path_count = 0;
    /* The comparison checks the focus itself, since it also finds a function's clones. */
    QuerySettings query = settings->query;
    query.lens.focus = NULL;
    Naming naming = {.inlines = settings->query.lens.focus != NULL};
    g_autoptr(Analysis) analysis = analysis_new(&input, &query, naming, &settings->keys, error);
    Side side = index < settings->old_count ? SIDE_OLD : SIDE_NEW;
    if (!analysis || !add_metrics(settings, comparisons, side, analysis, error)) {
        if (analysis || !strstr((*error)->message, input.path))
            g_prefix_error(error, "%s: ", input.path);
        return false;
    }
    for (const char *notice; (notice = diagnostics_next(analysis->diagnostics));)
        terminal_say("warning: %s: %s", input.path, notice);
    return true;
}

/* A misspelt filter must not pass for a program that has not changed. */
static bool judge(const GPtrArray *comparisons, GError **error)
{
    for (guint i = 0; i < comparisons->len; i++) {
        Comparison *comparison = g_ptr_array_index(comparisons, i);
        const Series *whole = comparison->whole.contrast.series;
        if (!whole[SIDE_OLD].sum.samples && !whole[SIDE_NEW].sum.samples)
            return error_set(error, "no sample of %s is left to compare; check the filters",
                             comparison->metric);
        comparison_judge(comparison, comparisons->len);
    }
    return true;
}

static void print_text(Output *output, Comparison *comparison, double percent_limit)
{
    g_auto(GStrv) lines = comparison_describe(comparison);
    for (char **line = lines; *line; line++) {
        output_name(output, *line, 0);
        output_text(output, line[1] ? "\n" : "\n\n");
    }
    g_autoptr(Sheet) sheet =
        comparison_sheet(&comparison, 1, percent_limit < 0 ? TEXT_PERCENT_LIMIT : percent_limit);
    sheet_print_text(output, sheet, terminal_width());
}

static bool print_comparisons(const DiffSettings *settings, const GPtrArray *comparisons,
                              GError **error)
{
    g_auto(Output) output;
    output_init(&output, STDOUT_FILENO, "standard output");
    if (settings->format != FORMAT_TEXT) {
        g_autoptr(Sheet) sheet = comparison_sheet((Comparison *const *)comparisons->pdata,
                                                  comparisons->len, settings->percent_limit);
        sheet_print(&output, sheet, settings->format, 0);
    }
    for (guint i = 0; settings->format == FORMAT_TEXT && i < comparisons->len; i++) {
        output_text(&output, i ? "\n" : "");
        print_text(&output, g_ptr_array_index(comparisons, i), settings->percent_limit);
    }
    return output_flush(&output, error);
}

static bool report_regressions(const Comparison *comparison, double percent)
{
    bool found = false;
    for (guint i = 0; i <= comparison->rows->len; i++) {
        const ComparedRow *row = i ? comparison->rows->pdata[i - 1] : &comparison->whole;
        if (!comparison_exceeds(comparison, row, percent))
            continue;
        g_autofree char *text = comparison_describe_row(comparison, row);
        terminal_say("regression above %g%% in %s: %s", percent, comparison->metric, text);
        found = true;
    }
    return found;
}

static int run_diff(void *data, const Invocation *invocation, GError **error)
{
    DiffSettings *settings = data;
    if (!settle_recordings(settings, error))
        return EXIT_TROUBLE;
    if (settings->keys.count == 0)
        settings->keys = (Keys){2, {DIMENSION_FUNCTION, DIMENSION_OBJECT}};
    g_autoptr(GPtrArray) comparisons =
        g_ptr_array_new_with_free_func((GDestroyNotify)comparison_free);
    for (uint32_t i = 0; i < settings->input.path_count; i++) {
        if (!add_run(settings, comparisons, i, error))
            return EXIT_TROUBLE;
    }
    if (!judge(comparisons, error) || !print_comparisons(settings, comparisons, error))
        return EXIT_TROUBLE;
    bool has_regressed = false;
    for (guint i = 0; i < comparisons->len; i++)
        has_regressed |=
            report_regressions(g_ptr_array_index(comparisons, i), settings->fail_above);
    return has_regressed ? EXIT_REGRESSION : EXIT_SUCCESS;
}

const Command diff_command = {
    .name = "diff",
    .summary = "Say what got slower or faster between recordings",
    .operands = "[OLD NEW | OLD... --vs NEW...]",
    .examples = "sonde diff                 # perf.data.old against perf.data\n"
                "sonde diff before.data after.data --total\n"
                "sonde diff old-*.data --vs new-*.data --fail-above 10%\n",
    .groups = {{options},
               {lens_options, FIELD(query)},
               {sample_options, FIELD(query)},
               {input_options, FIELD(input)},
               {vmlinux_options, FIELD(input)}},
    .defaults =
        &(const DiffSettings){.fail_above = INFINITY, .percent_limit = -1, .input = INPUT_DEFAULTS},
    .settings_size = sizeof(DiffSettings),
    .run = run_diff,
    .take_operand = take_recording,
    .error_status = EXIT_TROUBLE,
};
