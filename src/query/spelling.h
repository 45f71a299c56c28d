/* Every stack of a profile, spelled out as places. Stacks that differ only in addresses within
 * functions are most of a recording's, so those that read the same are merged.
 *
 * This is the dear part of a query, and it does not depend on the metric, the filter or the focus.
 * So the catalog keeps the last few spellings. */
#pragma once

#include "query/lens.h"

typedef enum {
    PATH_NONE, /* Only `self` is wanted. */
    PATH_FROM_ROOT,
    PATH_FROM_LEAF,
} PathOrder;

#define SPELLING_EVERY_PLACE UINT32_MAX /* As `details`. */

typedef struct {
    uint32_t details; /* A bit for each DimensionId that tells places in one function apart. */
    PathOrder order;
    bool hide_unresolved;
    const char *hide; /* As in a lens. */
    const char *api;
} SpellingStyle;

/* Places that the style cannot tell apart are all spelled as one of them. */
typedef struct {
    const PlaceId *places;
    uint32_t length;
    PlaceId self;
} Spelled;

typedef struct {
    SpellingStyle style;
    GArray *paths;           /* Of Spelled. */
    uint32_t *path_of_stack; /* By StackId. */
    Arena arena;
} Spelling;

/* The `details` for grouping by these keys. */
uint32_t spelling_details(const Keys *keys);

Spelling *spelling_get(const Catalog *catalog, const SpellingStyle *style);
void spelling_unref(Spelling *spelling);
