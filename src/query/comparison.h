/* Two sets of runs, side by side: a row for each combination of the keys' values, with its absolute
 * cost on each side and a verdict. Runs are added one at a time, and only their sums are kept. */
#pragma once

#include "query/matching.h"
#include "query/selection.h"

typedef struct {
    Keys keys;
    Lens lens;
    bool totals; /* A row's cost includes what it calls. */
} ComparisonQuery;

/* A key's value, as every run has it. */
typedef struct {
    const char *text;           /* Untrusted. NULL where the component's names are the value. */
    const Component *component; /* That the value lies in, or NULL. */
    uint64_t build;             /* Not 0 if it means something in this build alone. */
} Label;

typedef struct {
    const Label *labels[DIMENSION_COUNT]; /* In the order of the keys. None for the whole. */
    Contrast contrast;
    /* Nothing can be said of it on the other side. It has means, but no interval and no verdict. */
    bool is_unmatched;
} ComparedRow;

typedef struct {
    ComparisonQuery query;
    const char *metric; /* Untrusted. */
    Unit unit;
    Trial trials[SIDE_COUNT];
    ComparedRow whole; /* Of the samples that the lens keeps. */
    /* Of ComparedRow. Once judged, those with a verdict come first, and then by size of change. */
    GPtrArray *rows;
    uint32_t tested; /* How many rows the intervals are corrected for. */
    struct ComparisonIndex *index;
} Comparison;

Comparison *comparison_new(const ComparisonQuery *query);
void comparison_free(Comparison *comparison);

/* Fails if the run cannot be compared with those before it. Nothing of the catalog is kept. */
bool comparison_add_run(Comparison *comparison, Side side, const Catalog *catalog,
                        const Metric *metric, Diagnostics *diagnostics, GError **error);

/* Call it once, when each side has a run. `tables` is how many comparisons are read together. */
void comparison_judge(Comparison *comparison, uint32_t tables);

/* Whether the row's whole interval lies above this slowdown. What had no old cost may only have
 * been renamed, or no longer be inlined, so it counts only if the whole is slower too. */
bool comparison_exceeds(const Comparison *comparison, const ComparedRow *row, double percent);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)
