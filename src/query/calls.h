/* A function's callers and callees, each with the part of its cost that goes through them.
 *
 * Where it calls itself, the caller is that of its outermost call and the callee that of its
 * innermost. So the callers add up to `total`, but for the stacks that begin at the function, and
 * the callees add up to `total` less `self`. */
#pragma once

#include "query/selection.h"

typedef struct {
    const Function *function;
    Cost cost;
} Call;

typedef struct {
    const Function *function; /* One of those that were asked about; NULL if no stack has any. */
    bool is_several;          /* They differ in name or object. */
    Cost self;                /* With the code that is inlined in it counted as callees. */
    Cost total;
    GArray *callers; /* Of Call, dearest first. */
    GArray *callees;
} Calls;

/* The selection's order is PATH_FROM_ROOT. `is_chosen` is by PlaceId, as from `places_passing`. */
Calls *calls_new(const Selection *selection, const bool *is_chosen);
void calls_free(Calls *calls);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Calls, calls_free)
