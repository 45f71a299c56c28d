/* The one thread that the library keeps in a program that samples itself. It opens the events and
 * moves what the rings hold to a queue, so that the program may poll as seldom as it likes. */
#pragma once

#include "record/sampler.h"

typedef struct Drainer Drainer;

/* Returns with sampling on, and the events in `header`. That, the scope and the diagnostics must
 * outlive it. */
Drainer *drainer_new(const SamplerOptions *options, const Scope *scope, Header *header,
                     Diagnostics *diagnostics, GError **error);
void drainer_free(Drainer *drainer);

/* The next round of records. NULL if none came in time, if a signal handler ran, or if it has
 * stopped and none is left. */
GBytes *drainer_take(Drainer *drainer, int timeout_ms);

/* Returns when the last round is in the queue. `run` gets the losses that no record tells of. */
void drainer_stop(Drainer *drainer, RunNotes *run);
bool drainer_has_stopped(const Drainer *drainer);

int32_t drainer_thread_id(const Drainer *drainer);
