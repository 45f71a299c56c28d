/* What every command that asks a question of recordings shares: the options that say what to
 * measure and in which samples, and loading the recordings. */
#pragma once

#include "cli/input.h"
#include "query/analysis.h"
#include "views/sheet.h"

/* All three fill a QuerySettings. */
extern const Option metric_options[];
extern const Option lens_options[];
extern const Option sample_options[]; /* Apart, since `top` has --pid and the like as targets. */

typedef struct {
    const View *view; /* NULL unless one was asked for. */
    const char *callers_of;
    SheetFormat format;
    bool has_format;
} ViewSettings;

extern const Option view_options[]; /* Fill a ViewSettings. */

OptionParser option_format; /* SheetFormat */

#define FORMAT_WORDS "text csv json"
#define KEY_WORDS "process thread comm cpu object function file line address event cgroup time"

/* Loads all the inputs as one profile, with what `naming`, the lens and `keys` need. `keys` may be
 * NULL. */
Analysis *analysis_new(InputSettings *input, const QuerySettings *query, Naming naming,
                       const Keys *keys, GError **error);

/* Its last step, for a profile that comes from elsewhere. It makes the catalog, even if it fails,
 * and chooses the measures. */
bool analysis_complete(Analysis *analysis, const QuerySettings *query, const Keys *asked,
                       GError **error);
