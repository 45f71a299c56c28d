/* One of the sampler's events, open on many threads and CPUs. */
#pragma once

#include "events/sampling.h"
#include "record/scope.h"

typedef struct {
    const EventSpec *spec; /* NULL for the tracker. */
    Concessions concessions;
    struct perf_event_attr attr;
    bool opens_alone; /* Its group could not be opened, and was weak. */
    GArray *fds;      /* Of int. */
    GArray *ids;      /* Of uint64_t, one for each of those. */
} Tap;

Tap tap_make(const EventSpec *spec);
void tap_clear(Tap *tap);

/* It may be opened again. */
void tap_close(Tap *tap);
void tap_enable(const Tap *tap, bool enabled);

/* The records that the kernel has dropped; 0 before Linux 6.0. */
uint64_t tap_lost(const Tap *tap);

/* Of the time that it was enabled; 0 where that cannot be told. `cpus` is all that are online. */
double tap_share_without_counter(const Tap *tap, const Scope *scope, const GArray *cpus);
