/* What every command that asks a question of recordings shares: the options that say what to
 * measure and in which samples, and loading the recordings. */
#pragma once

#include "cli/input.h"
#include "query/analysis.h"
#include "views/sheet.h"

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

/* Loads all the inputs as one profile, with what `naming`, the lens and `keys` need. `keys` may be
 * NULL. */
Analysis *analysis_new(InputSettings *input, const QuerySettings *query, Naming naming,
                       const Keys *keys, GError **error);

/* Its last step, for a profile that comes from elsewhere. It makes the catalog, even if it fails,
 * and chooses the measures. */
bool analysis_complete(Analysis *analysis, const QuerySettings *query, const Keys *asked,
                       GError **error);
