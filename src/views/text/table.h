/* perf's report: for each event a table of costs, with a call graph under each row. */
#pragma once

#include "views/text/call_graph.h"

typedef struct {
    Keys keys;
    const Metric *metric; /* NULL for a table of each event. */
    Lens lens;
    uint64_t time_quantum;
    /* By DimensionId: the one value that is kept, which needs no column. */
    const char *const *only;
    bool children; /* Show and sort by total cost. */
    bool show_samples;
    bool show_period;
    bool hide_unresolved;
    bool quiet;       /* No comment lines. */
    bool show_header; /* What the recording says of itself comes first. */
    double percent_limit;
    const char *separator; /* NULL to part the columns with spaces. */
    PathOrder order;
    GraphLayout graph;
} TableLayout;

typedef struct Table Table;

/* Does the work that comes before the first line. The catalog and layout must outlive the table. */
Table *table_new(const Catalog *catalog, const TableLayout *layout);
void table_free(Table *table);

/* Once. Notices that the recording has not yet handed out come first, as comments. */
void table_print(Table *table, Output *output);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
