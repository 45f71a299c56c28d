/* A source of data beside the CPU's samples. All instruments share one life cycle, which runs in
 * the order of the fields below. Any of these functions but `free` may be NULL.
 *
 * An instrument gives its findings as records: see perfdata/synthetic.h. */
#pragma once

#include "record/sampler.h"
#include "unwind/pipeline.h"

typedef struct Instrument Instrument;

/* Where an instrument puts records that must take effect before the one in hand. It lasts as long
 * as the scribe, so `finish` may use it too. */
typedef struct Outlet {
    Target *target; /* As of the last record that was dispatched. */
    GByteArray *out;
    void (*flush)(struct Outlet *self); /* Dispatches what `out` holds, and replaces it. */
} Outlet;

struct Instrument {
    /* Before the command is forked, while sonde has one thread. It may set variables for the
     * command, and ask more of the sampler. */
    bool (*prepare)(Instrument *self, const ScopeOptions *scope, SamplerOptions *sampler,
                    Diagnostics *diagnostics, GError **error);
    /* From here on no signal but SIGKILL ends sonde, so it may make what would outlast sonde. */
    bool (*arm)(Instrument *self, GError **error);
    /* The kernel's events are open and the command is still held. It adds its events to `live`,
     * and marks as helpers those whose records are only for `observe`. */
    bool (*start)(Instrument *self, const Scope *scope, Header *live, GError **error);
    /* Sampling starts or pauses. */
    void (*enable)(Instrument *self, bool enabled);

    /* Appends a `struct pollfd` for whatever should bring on the next round at once. */
    void (*watch)(const Instrument *self, GArray *poll_fds);
    /* On the thread that drains the rings, in each round, so it must not wait. Its records go into
     * time order with the kernel's, and must be no older than the round before. */
    void (*drain)(Instrument *self, bool is_last, GByteArray *round);

    /* On the scribe's thread, before each record takes effect, those of the outlet included. If it
     * changes the maps or ends a task, this is the last moment for a sum of samples from that
     * process. Returning false discards it. */
    bool (*precede)(Instrument *self, const Record *record, Outlet *outlet);
    /* On the same thread, when a sample has been unwound. `stack` is the hit's, and may be changed.
     */
    void (*amend)(Instrument *self, const Hit *hit, Stack *stack);
    /* On the same thread, for each record in time order; `hit` is NULL unless that is a sample.
     * What it appends to `out` follows the record. Returning false keeps it out of the file. */
    bool (*observe)(Instrument *self, const Record *record, const Hit *hit, GByteArray *out);
    /* On the same thread, after the last record. */
    void (*finish)(Instrument *self, GByteArray *out);

    /* The sampler's events are closed, though the scribe may still be at work. It may come twice,
     * and without `arm`. */
    void (*disarm)(Instrument *self);

    /* While all that `start` was given is still there, even if the recording never began. */
    void (*stop)(Instrument *self);
    void (*free)(Instrument *self);

    size_t
        backlog;  /* Set before each `drain`: the bytes that the scribe has yet to work through. */
    bool is_busy; /* Set by one with no events, to be drained every 50 ms and not every 200. */
    bool has_no_events; /* Its records are all extensions, so samples need no id to tell them apart.
                         */
};

static inline void instrument_free(void *data)
{
    Instrument *instrument = data;
    instrument->free(instrument);
}

/* A list that owns its instruments. */
static inline GPtrArray *instruments_new(void)
{
    return g_ptr_array_new_with_free_func(instrument_free);
}

/* Runs a statement for each instrument in a GPtrArray that has the function `step`. */
#define INSTRUMENTS_FOREACH(each, instruments, step)                                               \
    for (Instrument **each##_slot = (Instrument **)(instruments)->pdata, *each;                    \
         (instruments)->len &&                                                                     \
         each##_slot < (Instrument **)(instruments)->pdata + (instruments)->len &&                 \
         (each = *each##_slot);                                                                    \
         each##_slot++)                                                                            \
        if (each->step)
