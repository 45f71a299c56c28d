#include "cli/runs.h"

bool runs_take_recording(void *settings, const char *value, GError **error)
{
    return option_input(&((RunsSettings *)settings)->input, value, error);
}

bool runs_parse_versus(void *field, const char *value, GError **error)
{
    RunsSettings *settings = field;
    if (settings->old_count || !settings->input.path_count)
        return error_set(error, "give it once, between the old recordings and the new ones");
    settings->old_count = settings->input.path_count;
    return true;
}

static bool settle_recordings(RunsSettings *settings, GError **error)
{
    InputSettings *input = &settings->input;
    if (settings->old_count)
        return settings->old_count < input->path_count ||
               error_set(error, "name the new recordings after --vs");
    settings->old_count = 1;
    if (input->path_count > 2)
        return error_set(error, "put --vs between the old recordings and the new ones");
    return (input->path_count > 0 || option_input(input, "perf.data.old", error)) &&
           (input->path_count > 1 || option_input(input, "perf.data", error));
}

/* There is a comparison for each metric. Without --metric, the first recording chooses. */
static bool add_metrics(const RunsSettings *settings, GPtrArray *comparisons, Side side,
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

static bool add_run(const RunsSettings *settings, GPtrArray *comparisons, uint32_t index,
                    RunVisitor *visitor, void *data, GError **error)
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
    if (visitor)
        visitor(data, side, input.path, analysis, comparisons);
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

GPtrArray *runs_compare(RunsSettings *settings, RunVisitor *visitor, void *data, GError **error)
{
    if (!settle_recordings(settings, error))
        return NULL;
    if (settings->keys.count == 0)
        settings->keys = (Keys){2, {DIMENSION_FUNCTION, DIMENSION_OBJECT}};
    g_autoptr(GPtrArray) comparisons =
        g_ptr_array_new_with_free_func((GDestroyNotify)comparison_free);
    for (uint32_t i = 0; i < settings->input.path_count; i++) {
        if (!add_run(settings, comparisons, i, visitor, data, error))
            return NULL;
    }
    return judge(comparisons, error) ? g_steal_pointer(&comparisons) : NULL;
}
