/* CPU sampling: the kernel's events on each thread and CPU, and the rings that they fill. */
#pragma once

#include "base/diagnostics.h"
#include "events/sampling.h"
#include "stream/rings.h"

typedef struct {
    SamplingRequest request; /* A stack copy size of 0 leaves it to the size of the rings. */
    size_t ring_size;        /* In bytes; 0 leaves it to the request. */
    bool awaits_exec;        /* The subject is a command that has not yet been started. */
} SamplerOptions;

typedef struct Sampler Sampler;

/* Opens the events on `subjects`, and adds the one that samples to `header`, which must outlive the
 * sampler. Maps and tasks are tracked from now on, or from the exec. */
Sampler *sampler_new(const SamplerOptions *options, const GArray *subjects, Header *header,
                     Diagnostics *diagnostics, GError **error);
void sampler_free(Sampler *sampler);

/* Not needed if the request has `enable_on_exec`. */
void sampler_start(Sampler *sampler);

void sampler_watch(const Sampler *sampler, RingKind kind, GArray *poll_fds);

/* One round. Without `with_samples` they stay in the rings, where the kernel counts any overflow.
 */
void sampler_drain(Sampler *sampler, bool with_samples, GByteArray *out);

/* Stops sampling, and drains the last round. Returns how many records of maps and tasks were lost.
 */
uint64_t sampler_stop(Sampler *sampler, GByteArray *out);
