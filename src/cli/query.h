/* What every command that asks a question of recordings shares: the options that say what to
 * measure and in which samples, and loading the recordings. */
#pragma once

#include "cli/input.h"
#include "query/views.h"
#include "views/sheet.h"

typedef struct {
    Lens lens;
    const char *metrics; /* The list given to --metric; NULL for the default. */
    /* By DimensionId: the one name that a flag of perf's keeps, or NULL. */
    bool is_interactive; /* More may be asked once the profile is loaded. */
    const char *only[DIMENSION_COUNT];
    bool percentage_given;
} QuerySettings;

/* All three fill a QuerySettings. */
extern const Option metric_options[];
extern const Option lens_options[];
extern const Option
    sample_options[]; /* --pid, --tid, --cpu and --time, which `top` has as targets. */

typedef struct {
    const View *view; /* NULL unless one was asked for. */
    const char *callers_of;
    SheetFormat format;
    bool has_format;
} ViewSettings;

extern const Option view_options[]; /* Fill a ViewSettings. */

OptionParser option_format;  /* SheetFormat */
OptionParser option_metrics; /* const char *: a list, which each use lengthens. */

/* What a test given by the user lacks, with a caret under the place. */
bool query_check_test(const char *test, GError **error);

typedef struct {
    GPtrArray *recordings; /* Of Recording. */
    Profile *profile;
    Catalog *catalog;
    Measures measures; /* None only if there are no samples. */
    Health health;     /* Of all the recordings. */
    /* The notices of all of them, with any that the question itself calls for. */
    Diagnostics *diagnostics;
} Analysis;

/* Loads all the inputs as one profile, with what `naming`, the lens and `keys` need. `keys` may be
 * NULL. */
Analysis *analysis_new(InputSettings *input, const QuerySettings *query, Naming naming,
                       const Keys *keys, GError **error);
void analysis_free(Analysis *analysis);

/* Its first and last steps, for a profile that comes from elsewhere. The first gives all the
 * dimensions that are asked about, and widens `naming` for them. The last makes the catalog, even
 * if it fails, and chooses the measures. */
Keys analysis_keys(const QuerySettings *query, const Keys *keys, Naming *naming);
bool analysis_complete(Analysis *analysis, const QuerySettings *query, const Keys *asked,
                       GError **error);

/* If no function matches `pattern` but some name holds it, a notice offers that name. */
void analysis_suggest_function(const Analysis *analysis, const char *pattern);

/* Any view but the summary, in the analysis's measures. */
Sheet *analysis_answer(const Analysis *analysis, Question question, ViewId view,
                       const char *callers_of, GError **error);

/* For a view that shows one metric and no ratio. NULL without an error if there are no samples. */
const Metric *analysis_metric(const Analysis *analysis, const char *view, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)
