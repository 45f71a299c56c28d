/* Sampling: the kernel's events on each thread and CPU, and the rings that they fill. */
#pragma once

#include "events/sampling.h"
#include "record/scope.h"
#include "stream/rings.h"

typedef struct Takeover Takeover;

typedef struct {
    SamplingRequest request; /* A stack copy size of 0 leaves it to the size of the rings. */
    size_t ring_size;        /* In bytes; 0 leaves it to the request. */
    GPtrArray *events;       /* Of EventSpec. NULL means cycles, or else the CPU's clock. */
    bool has_default;        /* The list has cycles only as the default. */
    bool has_company;        /* Events that are not the sampler's will share the recording. */
    bool by_timers;          /* It opens nothing, and only names the event: see timer.h. */
    Takeover *takeover;      /* NULL for stack copies only. */
} SamplerOptions;

typedef struct Sampler Sampler;

/* Opens the events, and adds them to `header`. That and the scope must outlive the sampler. Maps
 * and tasks are tracked from now on, or from the command's exec. */
Sampler *sampler_new(const SamplerOptions *options, const Scope *scope, Header *header,
                     Diagnostics *diagnostics, GError **error);
void sampler_free(Sampler *sampler);

bool sampler_has_event(const Sampler *sampler, const char *name);

/* All events, or with `name` only that one. They start disabled, but for `enable_on_exec`. */
void sampler_enable(Sampler *sampler, bool enabled, const char *name);

void sampler_watch(const Sampler *sampler, RingKind kind, GArray *poll_fds);

/* One pass. Without `with_samples` they stay in the rings, where the kernel counts any overflow.
 * Returns whether there was news of maps or tasks. */
bool sampler_drain(Sampler *sampler, bool with_samples, GByteArray *out);

bool sampler_has_lost_maps(const Sampler *sampler);

/* Stops sampling, and drains the last round. `run` gets the losses that no record tells of. */
void sampler_stop(Sampler *sampler, GByteArray *out, RunNotes *run);

/* Events take turns when there are more of them than the CPU has counters. */
CounterWait sampler_longest_wait(const Sampler *sampler);
