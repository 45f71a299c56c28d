/* The figures that follow from counts: CPUs used, instructions a cycle, miss rates and so on. */
#pragma once

#include "events/counts.h"

typedef struct {
    const char *unit; /* In perf's words. NULL where there is no figure. */
    double value;
    int decimals;
    bool is_percent;
} Figure;

/* The figure that goes beside the event at `index`. It draws only on counts of the same place and
 * cgroup. */
Figure figure_derive(const CountTable *table, const CountPlace *place, guint index);
