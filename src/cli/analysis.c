#include "cli/query.h"
#include "profile/loader.h"
#include "query/fields.h"

static bool open_recordings(Analysis *analysis, InputSettings *input, Naming naming, GError **error)
{
    for (uint32_t i = 0; i < input_count(input); i++) {
        Recording *recording = input_open_one(input, i, naming, error);
        if (!recording)
            return false;
        g_ptr_array_add(analysis->recordings, recording);
    }
    analysis->diagnostics = recording_diagnostics(g_ptr_array_index(analysis->recordings, 0));
    return true;
}

bool analysis_complete(Analysis *analysis, const QuerySettings *query, const Keys *asked,
                       GError **error)
{
    analysis->catalog = catalog_new(analysis->profile);
    g_autoptr(GError) mistake = NULL;
    if (fields_check_test(analysis->profile, query->lens.where, &mistake))
        return analysis_prepare(analysis, query, asked, error);
    return terminal_point_out(error, mistake, query->lens.where);
}

Analysis *analysis_new(InputSettings *input, const QuerySettings *query, Naming naming,
                       const Keys *keys, GError **error)
{
    Keys asked = analysis_keys(query, keys, &naming);
    Reads reads = keys_reads(&asked);
    g_autoptr(Analysis) analysis = g_new0(Analysis, 1);
    analysis->recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_free);
    if (!open_recordings(analysis, input, naming, error))
        return NULL;
    Keeping unasked = query->is_interactive ? KEEP_PROBES_FIELDS : KEEP_NO_FIELDS;
    analysis->profile =
        profile_load(analysis->recordings, reads & READS_BRANCH ? LOAD_BRANCHES : LOAD_SAMPLES,
                     reads & READS_FIELDS ? KEEP_ALL_FIELDS : unasked, error);
    if (!analysis->profile)
        return NULL;
    const char *lack = dimension_lack(analysis->profile, reads);
    if (lack && (reads & READS_BRANCH)) {
        error_format(error, 0, "%s", lack);
        return NULL;
    }
    analysis_assess(analysis);
    return analysis_complete(analysis, query, &asked, error) ? g_steal_pointer(&analysis) : NULL;
}
