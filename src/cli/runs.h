/* Old recordings against new ones: what `diff` and `html --vs` share. */
#pragma once

#include "cli/query.h"
#include "query/comparison.h"

typedef struct {
    uint32_t old_count; /* How many of the inputs are old; 0 without --vs. */
    Keys keys;
    bool totals;
    QuerySettings query;
    InputSettings input;
} RunsSettings;

/* Both fill a RunsSettings, so that comes first in a command's settings. */
OptionParser runs_take_recording;
OptionParser runs_parse_versus;

/* It sees each run once the comparisons have it, before its notices are printed. */
typedef void RunVisitor(void *data, Side side, const char *path, const Analysis *analysis,
                        const GPtrArray *comparisons);

/* Of Comparison: one for each metric, judged. `visitor` may be NULL. */
GPtrArray *runs_compare(RunsSettings *settings, RunVisitor *visitor, void *data, GError **error);
