/* The thread that keeps up with context switches. It empties their rings often enough to notice a
 * sleep while it lasts, and peeks at sleepers of which the kernel has not told all. A peek can
 * block, which is why the recorder's own thread does not do this. */
#pragma once

#include "record/peek.h"
#include "record/switches.h"

typedef struct Lookout Lookout;

/* `threads`, of ScopeThread, may be asleep already. The other three must outlive it. */
Lookout *lookout_new(Switches *switches, Peeker *peeker, const Header *live, const GArray *threads);
void lookout_free(Lookout *lookout);

void lookout_enable(Lookout *lookout, bool enabled);

/* Moves all records up to now to `round`. `backlog` is the scribe's. */
void lookout_drain(Lookout *lookout, size_t backlog, GByteArray *round);

/* Each drain and each change of `enabled` adds a tick, a record of the peeker's event that says
 * whether waits count from then on. So time passes in the stream while all threads sleep. */
enum {
    RECORD_TICK = PERF_RECORD_READ,
};

static inline bool tick_is_enabled(const Record *tick)
{
    Cursor payload = tick->payload;
    return cursor_u64(&payload);
}
