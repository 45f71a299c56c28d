/* The samples that a query is about, summed into paths. A path is the stacks that the query cannot
 * tell apart, in one class of context, spelled out as places. Groupings and call trees read paths,
 * and never samples. */
#pragma once

#include "query/classes.h"
#include "query/cost.h"

typedef enum {
    PATH_NONE, /* Only `self` is wanted. */
    PATH_FROM_ROOT,
    PATH_FROM_LEAF,
} PathOrder;

typedef struct {
    uint32_t event; /* Index in the header. */
    Keys keys;
    PathOrder order;
    bool hide_unresolved; /* Leave out places without a name, and the samples taken at them. */
    Keys tree_keys;       /* What call trees will tell places apart by, if not by `keys`. */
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
    Path *paths; /* In order of context. */
    uint32_t path_count;
    uint32_t *context_starts; /* Each context's first path, and then `path_count`. */
    Cost total;
    PlaceId *places; /* Holds those of all the paths. */
} Selection;

/* The catalog must outlive it. */
Selection *selection_new(const Catalog *catalog, const Query *query);
void selection_free(Selection *selection);

/* Whether the event's samples tell their callers. */
static inline bool event_has_stacks(const Event *event)
{
    return event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_free)
