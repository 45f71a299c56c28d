/* What some samples of one event weigh. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t period; /* Shares and order go by this. */
    uint64_t samples;
} Cost;

static inline void cost_add(Cost *sum, Cost cost)
{
    sum->period += cost.period;
    sum->samples += cost.samples;
}

static inline Cost cost_minus(Cost whole, Cost part)
{
    return (Cost){whole.period - part.period, whole.samples - part.samples};
}

static inline double cost_percent(Cost part, Cost whole)
{
    return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}

/* The dearer comes first. */
static inline int cost_compare(Cost first, Cost second)
{
    return (first.period < second.period) - (first.period > second.period);
}
