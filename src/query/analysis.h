/* The steps from a question, as the user words it, to its answer. The commands and libsonde share
 * them. */
#pragma once

#include "profile/health.h"
#include "query/views.h"

typedef struct {
    Lens lens;
    const char *metrics; /* The list given to --metric; NULL for the default. */
    bool is_interactive; /* More may be asked once the profile is loaded. */
    /* By DimensionId: the one name that a flag of perf's keeps, or NULL. */
    const char *only[DIMENSION_COUNT];
    bool percentage_given;
} QuerySettings;

typedef struct {
    GPtrArray *recordings; /* Of Recording. */
    Profile *profile;
    Catalog *catalog;
    Measures measures; /* None only if there are no samples. */
    Health health;     /* Of all the recordings. */
    /* The notices of all of them, with any that the question itself calls for. */
    Diagnostics *diagnostics;
} Analysis;

void analysis_free(Analysis *analysis);

/* Sums up the health of the recordings, once they are loaded. */
void analysis_assess(Analysis *analysis);

/* All the dimensions that are asked about, for which it widens `naming`. `keys` may be NULL. */
Keys analysis_keys(const QuerySettings *query, const Keys *keys, Naming *naming);

/* Checks the question against the catalog, and chooses the measures. The caller has checked the
 * fields in the lens's test. */
bool analysis_prepare(Analysis *analysis, const QuerySettings *query, const Keys *asked,
                      GError **error);

/* If no function matches `pattern` but some name holds it, a notice offers that name. */
void analysis_suggest_function(const Analysis *analysis, const char *pattern);

/* Any view but the summary, in the analysis's measures. */
Sheet *analysis_answer(const Analysis *analysis, Question question, ViewId view,
                       const char *callers_of, GError **error);

/* For a view that shows one metric and no ratio. NULL without an error if there are no samples. */
const Metric *analysis_metric(const Analysis *analysis, const char *view, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)
