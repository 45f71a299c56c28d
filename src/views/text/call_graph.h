/* The call graph under a row of the table, in perf's four layouts. */
#pragma once

#include "query/grouping.h"
#include "views/output.h"

typedef enum {
    GRAPH_ABSOLUTE, /* perf's "graph". */
    GRAPH_FRACTAL,
    GRAPH_FLAT,
    GRAPH_FOLDED,
    GRAPH_NONE,
} GraphStyle;

/* What tells two entries apart. */
typedef enum {
    GRAPH_BY_FUNCTION,
    GRAPH_BY_LINE,
    GRAPH_BY_ADDRESS,
} GraphKey;

typedef enum {
    GRAPH_PERCENT,
    GRAPH_PERIOD,
    GRAPH_COUNT,
} GraphValue;

typedef struct {
    GraphStyle style;
    GraphKey key;
    GraphValue value;
    double threshold;     /* In percent: of the event's cost, or of the parent's in a fractal. */
    uint32_t print_limit; /* Of branches at one fork, or of chains; 0 for none. */
} GraphLayout;

typedef struct CallGraph CallGraph;

/* The `tree_keys` that the query needs. */
Keys call_graph_keys(const GraphLayout *layout);

/* For the first `row_count` ranked rows of the grouping, which must outlive it. `separator` parts
 * folded names, and is NULL for perf's. */
CallGraph *call_graph_new(Grouping *grouping, uint32_t row_count, const GraphLayout *layout,
                          const char *separator);
void call_graph_free(CallGraph *graph);

/* Once for a row. */
void call_graph_print(CallGraph *graph, Output *output, const Row *row);
