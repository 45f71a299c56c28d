#include "api/boundary.h"
#include "api/records.h"
#include "api/table.h"
#include "profile/loader.h"
#include "query/analysis.h"
#include "query/fields.h"

struct SondeProfile {
    Analysis *analysis; /* Its catalog is made for the first query. */
    Naming naming;      /* As it was asked for; a query may have added lines since. */
    GPtrArray *notices;
    Arena strings;
};

static bool load(SondeProfile *profile, const char *path, const SondeReadOptions *options,
                 GError **error)
{
    Analysis *analysis = profile->analysis;
    analysis->recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_free);
    Recording *recording = boundary_open(path, options, &profile->strings, error);
    if (!recording)
        return false;
    g_ptr_array_add(analysis->recordings, recording);
    profile->naming = recording_options(recording)->naming;
    analysis->diagnostics = recording_diagnostics(recording);
    analysis->profile = profile_load(analysis->recordings, LOAD_SAMPLES, KEEP_ALL_FIELDS, error);
    if (analysis->profile)
        analysis_assess(analysis);
    return analysis->profile != NULL;
}

SondeProfile *sonde_profile_load(const char *path, const SondeReadOptions *options,
                                 SondeError **error)
{
    SondeProfile *profile = g_new(SondeProfile, 1);
    *profile = (SondeProfile){.analysis = g_new0(Analysis, 1), .notices = g_ptr_array_new()};
    g_autoptr(GError) failure = NULL;
    if (load(profile, path, options, &failure))
        return profile;
    boundary_fail(error, failure);
    sonde_profile_free(profile);
    return NULL;
}

const char *sonde_profile_notice(SondeProfile *profile, size_t index)
{
    return boundary_notice(profile->analysis->diagnostics, profile->notices, index);
}

void sonde_profile_free(SondeProfile *profile)
{
    if (!profile)
        return;
    analysis_free(profile->analysis);
    g_ptr_array_unref(profile->notices);
    arena_clear(&profile->strings);
    g_free(profile);
}

static bool take_test(const Profile *profile, const char *test, Lens *lens, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    g_autoptr(Expression) expression = expression_parse(test, &mistake);
    if (!expression || !fields_check_test(profile, test, &mistake))
        return error_set(error, "%s (at byte %d of: %s)", mistake->message, mistake->code + 1,
                         test);
    lens_narrow(lens, test);
    return true;
}

static bool choose_view(const SondeQuery *query, ViewId *id, GError **error)
{
    const char *fallback = views[query->callers ? VIEW_CALLERS : VIEW_FLAT].name;
    const View *view = view_find(query->view ? query->view : fallback, error);
    if (!view)
        return false;
    *id = (ViewId)(view - views);
    if (*id == VIEW_SUMMARY)
        return error_set(error, "the summary is not a table; use the view flat");
    if ((*id == VIEW_CALLERS) != (query->callers != NULL))
        return error_set(error, "for a function's callers, give its name as 'callers' and no view");
    if (view->needs_stacks && query->sort)
        return error_set(error, "the view %s is of functions; to sort by other keys, use flat",
                         view->name);
    return true;
}

static void renew_catalog(Analysis *analysis, bool needs_lines)
{
    Naming naming = frame_table_naming(analysis->profile->frames);
    if (needs_lines && !naming.lines) {
        g_clear_pointer(&analysis->catalog, catalog_free);
        naming.lines = true;
        frame_table_set_naming(analysis->profile->frames, naming);
        profile_name_frames(analysis->profile);
    }
    if (!analysis->catalog)
        analysis->catalog = catalog_new(analysis->profile);
}

static Sheet *answer(Analysis *shared, const SondeQuery *given, Diagnostics *diagnostics,
                     GError **error)
{
    SondeQuery query = {0};
    QuerySettings settings = {0};
    Keys sort = {0};
    ViewId view;
    if (!boundary_take(&query, sizeof query, given, error) || !choose_view(&query, &view, error) ||
        (query.sort && !keys_parse(&sort, query.sort, error)) ||
        (query.where && !take_test(shared->profile, query.where, &settings.lens, error)))
        return NULL;
    settings.metrics = query.metric;
    Question question = view_question(view, query.sort ? &sort : NULL, &settings.lens);
    Naming needed = {0};
    Keys asked = analysis_keys(&settings, &question.query.keys, &needed);
    if (keys_reads(&asked) & READS_BRANCH) {
        error_format(error, 0, "the library does not read branches; use sonde report");
        return NULL;
    }
    renew_catalog(shared, needed.lines);
    Analysis own = *shared;
    own.diagnostics = diagnostics;
    return analysis_prepare(&own, &settings, &asked, error)
               ? analysis_answer(&own, question, view, query.callers, error)
               : NULL;
}

SondeTable *sonde_profile_query(SondeProfile *profile, const SondeQuery *query, SondeError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(Sheet) sheet = answer(profile->analysis, query, diagnostics, &failure);
    if (sheet)
        return api_table_of_sheet(sheet, diagnostics);
    error_blame_usage(&failure);
    boundary_fail(error, failure);
    return NULL;
}

static void add_sample(SondeTable *table, const Profile *profile, const SampleChunk *chunk,
                       uint32_t index)
{
    const Task *task = profile_task(profile, chunk->task[index]);
    FrameId leaf_id = profile_stack(profile, chunk->stack[index]).frames[0];
    SondeFrame leaf = records_describe_frame(profile->frames, leaf_id, 0);
    api_table_add_whole(table, chunk->time[index], true);
    api_table_add_whole(table, chunk->period[index], true);
    api_table_add_whole(table, (uint64_t)task->pid, true);
    api_table_add_whole(table, (uint64_t)task->tid, true);
    api_table_add_whole(table, (uint64_t)chunk->cpu[index], chunk->cpu[index] >= 0);
    api_table_add_text(table, profile_event(profile, chunk->event[index])->name);
    api_table_add_text(table, task->comm);
    api_table_add_text(table, leaf.function);
    api_table_add_text(table, leaf.object);
    api_table_add_whole(table, chunk->stack[index], true);
}

SondeTable *sonde_profile_samples(SondeProfile *profile)
{
    static const ColumnPlan plans[] = {
        {"time", SONDE_COLUMN_UINT64, "ns"}, {"period", SONDE_COLUMN_UINT64},
        {"pid", SONDE_COLUMN_INT64},         {"tid", SONDE_COLUMN_INT64},
        {"cpu", SONDE_COLUMN_INT64},         {"event", SONDE_COLUMN_TEXT},
        {"comm", SONDE_COLUMN_TEXT},         {"function", SONDE_COLUMN_TEXT},
        {"object", SONDE_COLUMN_TEXT},       {"stack", SONDE_COLUMN_INT64},
    };
    SondeTable *table = api_table_new(plans, G_N_ELEMENTS(plans));
    const GPtrArray *chunks = profile->analysis->profile->chunks;
    for (guint i = 0; i < chunks->len; i++) {
        const SampleChunk *chunk = chunks->pdata[i];
        for (uint32_t j = 0; j < chunk->count; j++)
            add_sample(table, profile->analysis->profile, chunk, j);
    }
    return api_table_finish(table);
}

static void add_stack(SondeTable *table, const Profile *profile, StackId id, bool with_lines)
{
    ProfileStack stack = profile_stack(profile, id);
    uint64_t depth = 0;
    for (uint32_t i = 0; i < stack.depth; i++) {
        for (uint32_t j = 0; j < frame_table_sites(profile->frames, stack.frames[i]).count; j++) {
            SondeFrame frame = records_describe_frame(profile->frames, stack.frames[i], j);
            api_table_add_whole(table, id, true);
            api_table_add_whole(table, depth++, true);
            api_table_add_text(table, frame.function);
            api_table_add_text(table, frame.object);
            api_table_add_text(table, with_lines ? frame.file : NULL);
            api_table_add_whole(table, frame.line, with_lines && frame.line);
            api_table_add_whole(table, frame.offset, true);
            api_table_add_whole(table, frame.flags, true);
        }
    }
}

SondeTable *sonde_profile_stacks(SondeProfile *profile)
{
    static const ColumnPlan plans[] = {
        {"stack", SONDE_COLUMN_INT64},   {"depth", SONDE_COLUMN_INT64},
        {"function", SONDE_COLUMN_TEXT}, {"object", SONDE_COLUMN_TEXT},
        {"file", SONDE_COLUMN_TEXT},     {"line", SONDE_COLUMN_INT64},
        {"offset", SONDE_COLUMN_UINT64}, {"flags", SONDE_COLUMN_INT64},
    };
    SondeTable *table = api_table_new(plans, G_N_ELEMENTS(plans));
    for (StackId id = 0; id < profile->analysis->profile->stacks->len; id++)
        add_stack(table, profile->analysis->profile, id, profile->naming.lines);
    return api_table_finish(table);
}
