/* Hands a recording's stacks over to the in-kernel unwinder, wherever it can serve.
 *
 * Events are opened for stack copies in any case. A sample that the kernel has walked comes out of
 * here as a record of its event, with a finished chain and an empty copy. A probe's sample always
 * has its copy, and the walked chain carries on from where that ends. */
#pragma once

#include "events/open.h"
#include "record/instrument.h"

/* Who takes in an event's samples. Each may have a thread of its own. */
typedef enum {
    TAKER_SAMPLER,
    TAKER_SWITCHES,
    TAKER_COUNT,
} Taker;

/* Adds it to `instruments`, which owns it, after those that add to the sampler's events. It stays
 * NULL in `sampler` if the request is for copies only, and the functions below then do nothing. */
void takeover_add(GPtrArray *instruments, SamplerOptions *sampler);

/* An event that has just been opened. `spec` is NULL if it is not one of the user's. */
void takeover_offer(Takeover *takeover, int fd, const struct perf_event_attr *attr, EventSite site,
                    const EventSpec *spec);

/* Closes what it holds on the sampler's probes, which could not be removed otherwise. */
void takeover_release(Takeover *takeover);

/* The events that were offered so far have been closed, and it is to forget them. */
void takeover_withdraw(Takeover *takeover);

/* Appends a `struct pollfd`, which once readable stays so until the next drain. */
void takeover_watch(const Takeover *takeover, GArray *poll_fds);

/* Appends the records that have come for `taker`. */
void takeover_drain(Takeover *takeover, Taker taker, Duplicates *duplicates, GByteArray *out);

/* Notes the method, and once the scribe has finished, how many stacks came by each path. */
void takeover_describe(const Takeover *takeover, RunNotes *run);
