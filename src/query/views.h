/* The tables that can be asked of a profile. Each works with any measures and any lens. */
#pragma once

#include "query/columns.h"
#include "query/grouping.h"

typedef struct {
    Query query; /* The view sets its metric and order. */
    Measures measures;
    bool without_totals;
    bool by_total;        /* Order a flat list by total cost, and not by self cost. */
    bool is_brief;        /* A flat list leaves out shares, and has its totals as its caption. */
    uint32_t row_limit;   /* Of a flat list; 0 for none. */
    double percent_limit; /* Leave out rows below this share of the first measure. */
} Question;

/* A row for each combination of the query's keys. */
Sheet *flat_sheet(const Catalog *catalog, const Question *question, const char *name);

/* Functions as a tree from the roots of the stacks or, with PATH_FROM_LEAF, from their leaves. */
Sheet *tree_sheet(const Catalog *catalog, const Question *question, PathOrder order);

/* The callers, the function and its callees. `function` is a glob. */
Sheet *calls_sheet(const Catalog *catalog, const Question *question, const char *function,
                   GError **error);

/* The same for the functions that pass a test of one place, which go by `name` if they are several.
 * NULL if no stack has any. */
Sheet *calls_sheet_of(const Catalog *catalog, const Question *question, const char *test,
                      const char *name);

typedef enum {
    VIEW_SUMMARY,
    VIEW_FLAT,
    VIEW_TOP_DOWN,
    VIEW_BOTTOM_UP,
    VIEW_CALLERS,
    VIEW_LINES,
    VIEW_ADDRESSES,
    VIEW_LATENCY,
    VIEW_COUNT,
} ViewId;

typedef struct {
    const char *name;
    const char *description;
    bool needs_stacks;
    Keys keys; /* Of a flat list, unless others are asked for. */
} View;

extern const View views[VIEW_COUNT];

const View *view_find(const char *name, GError **error);

/* What the view shows unless more is said. `sort` is NULL for its own keys. */
Question view_question(ViewId view, const Keys *sort, const Lens *lens);

/* The metrics, dimensions and views that the profile has. */
Sheet *offer_sheet(const Catalog *catalog);
