/* What queries look up in a profile, worked out once: its places and its metrics.
 *
 * A place is one level of source at a frame: an inlined call, or the real function. */
#pragma once

#include "query/function.h"
#include "query/metric.h"

/* Dense, from 0. */
typedef uint32_t PlaceId;

typedef struct {
    const Function *function;
    const char *file; /* NULL when unknown. */
    uint32_t line;
    FrameId frame;
} Place;

typedef struct {
    PlaceId first; /* Of `count` in a row, innermost first; the last is the real function. */
    uint32_t count;
    PlaceId self; /* Bears the cost of a sample here: the real function, at the innermost line. */
} FramePlaces;

typedef struct {
    const Profile *profile;
    Place *places;
    uint32_t place_count;
    FramePlaces *frames; /* By FrameId. */
    uint32_t frame_count;
    GPtrArray *metrics; /* Of Metric. */
    GQueue *spellings;  /* A cache; see query/spelling.h. */
} Catalog;

/* The profile must outlive it, and not change. */
Catalog *catalog_new(const Profile *profile);
void catalog_free(Catalog *catalog);

/* One level of a frame, from the innermost, without a catalog. */
Place place_at_level(FrameTable *table, FrameId frame, uint32_t level);

/* The same for the place that bears the cost of a sample there. */
Place place_of_sample(FrameTable *table, FrameId frame);

static inline bool place_is_unresolved(const Place *place)
{
    const Function *function = place->function;
    return !function->symbol && !function->inlined && function->kind != FRAME_TRUNCATED;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)
