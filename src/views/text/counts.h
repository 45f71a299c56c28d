/* Counts in the three shapes of `perf stat`: a table, separated values, and lines of JSON. */
#pragma once

#include "events/counts.h"
#include "views/output.h"

typedef struct {
    const char *separator; /* NULL unless for separated values. */
    bool json;
    bool repeated;     /* Each row has a deviation. */
    bool group_digits; /* In a table, as the user's locale does. */
} CountsLayout;

/* `title` says what was counted. */
void counts_print(Output *output, const CountsLayout *layout, const CountTable *table,
                  const char *title);

/* One interval, which ended this long after the start. */
void counts_print_interval(Output *output, const CountsLayout *layout, const CountTable *table,
                           int64_t time_ns, bool is_first);
