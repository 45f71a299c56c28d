/* How far a recording can be trusted. */
#pragma once

#include "profile/recording.h"

typedef struct {
    uint64_t samples;        /* Those that the kernel took. */
    bool has_sums;           /* An instrument found something. */
    uint64_t stacks_checked; /* Samples whose unwind is known to be whole or truncated. */
    uint64_t stacks_truncated;
    uint64_t samples_lost;
    uint32_t objects_without_symbols; /* Of those that samples were taken in. */
    uint64_t samples_without_symbols; /* Taken at a place that has no name. */

    bool knows_cpu_time;   /* The two below can be compared. */
    uint64_t cpu_ns;       /* By the kernel's accounts. */
    uint64_t uncovered_ns; /* The part of that for which there are no samples. */
} Health;

/* The figures that need no names, with their notices: all that a recorder can tell at its end. */
Health health_assess_run(const Header *header, const Tally *tally, Diagnostics *diagnostics);

/* Adds the figures that need names. `samples_at` is of uint64_t, by FrameId. */
void health_assess_symbols(Health *health, const FrameTable *frames, const GArray *samples_at,
                           Diagnostics *diagnostics);

/* Call it after the replay. For each figure that is bad enough to mislead, it adds a notice with
 * the cure to the recording's diagnostics. */
Health health_assess(Recording *recording);
