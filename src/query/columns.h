/* What the sheets of a query share: one selection for each metric, and the columns of measures,
 * of dimensions and of a function. */
#pragma once

#include "query/selection.h"
#include "query/sheet.h"

enum {
    METRICS_LIMIT = 2 * MEASURES_LIMIT,
};

/* A row's costs are arrays, with an entry for each of the selections. */
typedef struct {
    const Measures *measures;
    bool is_brief; /* A measure has one column, under its own name. */
    uint32_t count;
    Selection *selections[METRICS_LIMIT]; /* The first is the one that orders the rows. */
} Selections;

/* The query's own metric is not used. The catalog and the measures must outlive them. */
void selections_init(Selections *selections, const Catalog *catalog, const Query *query,
                     const Measures *measures);
void selections_clear(Selections *selections);

/* Which of them is the metric's; `count` if none is. */
uint32_t selections_index(const Selections *selections, const Metric *metric);

/* A sheet whose caption says what was measured, and in which samples. */
Sheet *selections_sheet(const Selections *selections, const char *name);

/* An amount and its share for each metric, and one column for each ratio. `part` is a word such as
 * "self". */
void columns_add_measures(Sheet *sheet, const Selections *selections, const char *part);
void cells_add_measures(Sheet *sheet, const Selections *selections, const Cost *costs);

/* The same for a call tree. One that grows from the leaves has no self cost. */
void columns_add_tree_measures(Sheet *sheet, const Selections *selections, PathOrder order);
void cells_add_tree_measures(Sheet *sheet, const Selections *selections, PathOrder order,
                             const Cost *total, const Cost *self);

void columns_add_dimension(Sheet *sheet, DimensionId dimension);
void cells_add_value(Sheet *sheet, DimensionId dimension, const Value *value);

/* The function, indented by its row's depth, and its object. */
void columns_add_function(Sheet *sheet);
void cells_add_function(Sheet *sheet, const Function *function);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selections, selections_clear)
