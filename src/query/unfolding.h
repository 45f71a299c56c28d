/* A tree of functions that is built only as far as someone looks. Opening a limb shares its paths
 * out among its children, and costs a step for each of them. */
#pragma once

#include "query/views.h"

typedef struct Limb Limb;
struct Limb {
    const Function *function; /* NULL for the root. */
    Limb *parent;
    uint32_t depth; /* 0 for the root. */
    bool has_children;
    uint32_t child_count; /* 0 until it is opened. */
    Limb *children;       /* The dearest first. */
    Cost *total;          /* Both have an entry for each of the selections. */
    Cost *own;            /* Of the paths that end here. */
    PlaceId place;
    struct Span *spans;
};

typedef struct Unfolding Unfolding;

/* From the roots of the stacks or, with PATH_FROM_LEAF, from their leaves. The catalog and the
 * question must outlive it. */
Unfolding *unfolding_new(const Catalog *catalog, const Question *question, PathOrder order);
void unfolding_free(Unfolding *unfolding);

const Selections *unfolding_selections(const Unfolding *unfolding);
Limb *unfolding_root(Unfolding *unfolding);

/* Does nothing to one that is open. */
void unfolding_open(Unfolding *unfolding, Limb *limb);

/* Of the first selection. */
double unfolding_percent(const Unfolding *unfolding, const Limb *limb);

/* Of Limb: where the dearest few paths that have a chosen place first meet one, the dearest first.
 * `is_chosen` is by PlaceId. */
GPtrArray *unfolding_find(Unfolding *unfolding, const bool *is_chosen);
