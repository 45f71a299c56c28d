/* CPUs, the machine's counters and threads over time, with wake-ups, as an SVG without script. */
#pragma once

#include "query/cast.h"
#include "views/output.h"

typedef struct {
    const char *title;  /* Untrusted. */
    const GArray *cast; /* Of CastMember. */
    uint32_t left_out;
    uint32_t width;
    bool shows_counters;
    const char *highlighted_name; /* NULL for none. */
    uint64_t highlighted_ns;      /* Of spells on a CPU, those at least this long; 0 for none. */
} Timechart;

enum {
    TIMECHART_NARROWEST = 1000,
};

void timechart_print(const Timeline *timeline, const Timechart *chart, Output *output);
