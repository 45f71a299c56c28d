#include "query/analysis.h"

#include "base/error.h"
#include "query/fields.h"
#include "query/probe_sheets.h"

enum {
    MOST_NAMES_CHECKED = 8, /* Of one set. Each is compared with every function. */
};

static void add_health(Health *sum, const Health *health, bool is_first)
{
    sum->samples += health->samples;
    sum->has_sums |= health->has_sums;
    sum->stacks_checked += health->stacks_checked;
    sum->stacks_truncated += health->stacks_truncated;
    sum->samples_lost += health->samples_lost;
    sum->objects_without_symbols =
        MAX(sum->objects_without_symbols, health->objects_without_symbols);
    sum->samples_without_symbols += health->samples_without_symbols;
    sum->knows_cpu_time = health->knows_cpu_time && (is_first || sum->knows_cpu_time);
    sum->cpu_ns += health->cpu_ns;
    sum->uncovered_ns += health->uncovered_ns;
}

void analysis_assess(Analysis *analysis)
{
    for (guint i = 0; i < analysis->recordings->len; i++) {
        Recording *recording = g_ptr_array_index(analysis->recordings, i);
        Health health = health_assess(recording);
        add_health(&analysis->health, &health, i == 0);
        for (const char *notice;
             i > 0 && (notice = diagnostics_next(recording_diagnostics(recording)));)
            diagnostics_add(analysis->diagnostics, "%s: %s", recording_options(recording)->path,
                            notice);
    }
    if (analysis->health.samples == 0 && !analysis->health.has_sums)
        diagnostics_add(analysis->diagnostics,
                        "the recording has no samples: record a longer run, or more often with -F");
}

/* A name that is misspelt would otherwise just change nothing, or leave nothing. */
static void check_places(const Analysis *analysis, const char *option, const char *test)
{
    g_autofree bool *passes = test ? places_passing(analysis->catalog, test) : NULL;
    if (passes && !memchr(passes, true, analysis->catalog->place_count))
        diagnostics_add(analysis->diagnostics, "%s matches nothing: no frame has %s", option, test);
}

void analysis_suggest_function(const Analysis *analysis, const char *pattern)
{
    g_autoptr(GString) loose = g_string_new(NULL);
    g_string_printf(loose, "*%s*", pattern);
    g_string_replace(loose, "...", "*", 0); /* As a shortened name has it. */
    const char *nearest = NULL;
    for (PlaceId id = 0; id < analysis->catalog->place_count; id++) {
        const char *name = analysis->catalog->places[id].function->name;
        if (glob_matches(pattern, name))
            return;
        if ((!nearest || strlen(name) < strlen(nearest)) && glob_matches(loose->str, name))
            nearest = name;
    }
    if (nearest)
        diagnostics_add(analysis->diagnostics,
                        "no function is called '%s'; give the whole name, such as '%s', or a glob, "
                        "such as '%s'",
                        pattern, nearest, loose->str);
}

static void suggest_functions(const Analysis *analysis, const Expression *test)
{
    bool is_checked =
        test->dimension == DIMENSION_FUNCTION && test->choices->len <= MOST_NAMES_CHECKED;
    for (guint i = 0; is_checked && i < test->choices->len; i++)
        analysis_suggest_function(analysis, g_array_index(test->choices, Choice, i).pattern);
    for (guint i = 0; i < test->operands->len; i++)
        suggest_functions(analysis, test->operands->pdata[i]);
}

static void check_functions(const Analysis *analysis, const char *text)
{
    g_autoptr(Expression) test = text ? expression_of(text) : NULL;
    if (test)
        suggest_functions(analysis, test);
}

static bool choose_measures(Analysis *analysis, const char *list, const Keys *keys, GError **error)
{
    const GPtrArray *metrics = analysis->catalog->metrics;
    const Metric *metric = metrics_default(metrics, analysis->profile);
    if (!metric)
        return true;
    if (list)
        return measures_parse(&analysis->measures, metrics, list, error);
    const Metric *off_cpu = metrics_find(metrics, "off-cpu");
    if (off_cpu && (keys_have(keys, DIMENSION_STATE) || keys_have(keys, DIMENSION_WAKER)))
        metric = off_cpu;
    for (uint32_t i = keys->count; i-- > 0;) {
        EventId event;
        if (dimension_is_field(keys->ids[i]) &&
            field_find_event(analysis->profile, keys->ids[i], &event))
            metric = metrics_find_event(metrics, event);
    }
    const Metric *latency = metrics_find(metrics, "latency");
    if (latency && keys_have(keys, DIMENSION_DURATION))
        metric = latency;
    analysis->measures =
        measures_of(keys_have(keys, DIMENSION_EVENT) ? metrics_find(metrics, "samples") : metric);
    return true;
}

Keys analysis_keys(const QuerySettings *query, const Keys *keys, Naming *naming)
{
    Keys asked = lens_keys(&query->lens);
    naming->inlines |= keys_have(&asked, DIMENSION_FUNCTION);
    for (uint32_t i = 0; keys && i < keys->count; i++)
        keys_add(&asked, keys->ids[i]);
    if (keys_reads(&asked) & READS_LINES)
        naming->inlines = naming->lines = true;
    return asked;
}

bool analysis_prepare(Analysis *analysis, const QuerySettings *query, const Keys *asked,
                      GError **error)
{
    fields_note_namesakes(analysis->profile, asked, analysis->diagnostics);
    if (!fields_check_keys(analysis->profile, asked, error))
        return false;
    const char *lack = dimension_lack(analysis->profile, keys_reads(asked));
    if (lack)
        diagnostics_add(analysis->diagnostics, "%s", lack);
    check_places(analysis, "--focus", query->lens.focus);
    check_places(analysis, "--hide", query->lens.hide);
    check_places(analysis, "--api", query->lens.api);
    check_functions(analysis, query->lens.focus);
    check_functions(analysis, query->lens.where);
    return choose_measures(analysis, query->metrics, asked, error);
}

void analysis_free(Analysis *analysis)
{
    g_clear_pointer(&analysis->catalog, catalog_free);
    g_clear_pointer(&analysis->profile, profile_free);
    g_ptr_array_unref(analysis->recordings);
    g_free(analysis);
}

const Metric *analysis_metric(const Analysis *analysis, const char *view, GError **error)
{
    const Measures *measures = &analysis->measures;
    if (measures->count <= 1 && !measures->items[0].per)
        return measures->items[0].metric;
    error_format(error, 0, "%s shows one metric and no ratio; give only one to --metric", view);
    return NULL;
}

Sheet *analysis_answer(const Analysis *analysis, Question question, ViewId view,
                       const char *callers_of, GError **error)
{
    question.measures = analysis->measures;
    if (question.measures.count == 0)
        return sheet_new(views[view].name);
    if (views[view].needs_stacks && !measure_weight(question.measures.items[0])->has_stacks)
        diagnostics_add(analysis->diagnostics,
                        "there are no callers, as the recording has no stacks: record with -g");
    if (view == VIEW_LATENCY)
        return latency_sheet(analysis->catalog, &question.query.lens);
    if (view == VIEW_CALLERS) {
        Sheet *sheet = calls_sheet(analysis->catalog, &question, callers_of, error);
        if (!sheet)
            analysis_suggest_function(analysis, callers_of);
        return sheet;
    }
    if (view == VIEW_TOP_DOWN || view == VIEW_BOTTOM_UP)
        return tree_sheet(analysis->catalog, &question,
                          view == VIEW_TOP_DOWN ? PATH_FROM_ROOT : PATH_FROM_LEAF);
    return flat_sheet(analysis->catalog, &question, views[view].name);
}
