#include "cli/runs.h"
#include "query/comparison_sheet.h"

#include <math.h>
#include <unistd.h>

enum {
    EXIT_REGRESSION = 1,
    EXIT_TROUBLE = 2,
};

#define TEXT_PERCENT_LIMIT 0.5

typedef struct {
    RunsSettings runs;
    double fail_above;    /* Infinite unless given. */
    double percent_limit; /* Negative unless given. */
    SheetFormat format;
} DiffSettings;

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
    {0, "vs", NULL, "Part repeated runs: the old ones before it, the new ones after",
     runs_parse_versus},
    {0, "fail-above", "PERCENT", "Exit with 1 if anything is surely slower by more than this",
     parse_slowdown, FIELD(fail_above)},
    {0, "total", NULL, "Compare total cost, which includes what a function calls", option_flag,
     FIELD(runs.totals)},
    {0, "children", NULL, NULL, option_flag, FIELD(runs.totals)},
    {'s', "sort", "KEY,...", "Make a row for each value of these (default: function,object)",
     parse_keys, FIELD(runs.keys), .words = KEY_WORDS},
    {0, "percent-limit", "PERCENT", "Leave out cheaper rows that have no verdict (in text: 0.5)",
     option_percent, FIELD(percent_limit)},
    {0, "format", "FORMAT", "Print the table as text, csv or json", option_format, FIELD(format),
     .words = FORMAT_WORDS},
    {0, "metric", "NAME,...", "Compare cpu, samples or an event", option_list,
     FIELD(runs.query.metrics)},
    {0, "percentage", "MODE", .parse = refuse_percentage},
    {0},
};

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
    g_autoptr(GPtrArray) comparisons = runs_compare(&settings->runs, NULL, NULL, error);
    if (!comparisons || !print_comparisons(settings, comparisons, error))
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
               {lens_options, FIELD(runs.query)},
               {sample_options, FIELD(runs.query)},
               {input_options, FIELD(runs.input)},
               {vmlinux_options, FIELD(runs.input)}},
    .defaults = &(const DiffSettings){.fail_above = INFINITY,
                                      .percent_limit = -1,
                                      .runs.input = INPUT_DEFAULTS},
    .settings_size = sizeof(DiffSettings),
    .run = run_diff,
    .take_operand = runs_take_recording,
    .error_status = EXIT_TROUBLE,
};
