/* The samples that a query is about, summed into paths. A path is the stacks that the query cannot
 * tell apart, in one class of context, spelled out as places. Groupings and call trees read paths,
 * and never samples. */
#pragma once

#include "query/classes.h"
#include "query/cost.h"
#include "query/spelling.h"

enum {
    DEFAULT_TIME_QUANTUM_NS = 100 * 1000 * 1000,
};

typedef struct {
    const Metric *metric;
    Keys keys;
    PathOrder order;
    Lens lens;
    bool hide_unresolved;  /* Leave out places without a name, and the samples taken at them. */
    Keys tree_keys;        /* What call trees will tell places apart by, if not by `keys`. */
    bool every_place;      /* Tell all places apart, whatever the keys. */
    uint64_t time_quantum; /* The length of a time slice in ns; 0 for a tenth of a second. */
    /* If not 0, a sample weighs the square of its weight times this, for variances. The paths are
     * the same, in the same order. */
    double square_scale;
} Query;

typedef struct {
    const PlaceId *places;
    uint32_t length;
    PlaceId self;
    Cost cost;
} Path;

typedef struct {
    const Catalog *catalog;
    Query query;
    Classes *contexts;
    GArray *examples; /* Of Context: one of each class. */
    Path *paths;      /* In order of context. With a focus, two may read the same. */
    uint32_t path_count;
    uint32_t *context_starts; /* Each context's first path, and then `path_count`. */
    Cost kept;                /* Of the paths. */
    Cost whole;               /* Of the metric's samples, whatever the lens. */
    Cost total;               /* The one of those two that shares are of. */
    Spelling *spelling;
} Selection;

/* The catalog must outlive it. */
Selection *selection_new(const Catalog *catalog, const Query *query);
void selection_free(Selection *selection);

/* Whether each place passes a test of one place, by PlaceId. Free it with g_free. */
bool *places_passing(const Catalog *catalog, const char *test);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)
