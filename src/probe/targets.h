/* From a place and its moment to the instructions that get a probe. */
#pragma once

#include "probe/fetch.h"

enum {
    PROBE_SITE_LIMIT = 4096,
};

/* A tail call is followed by probing the exits of the function that it jumps to. Other callers pass
 * those too, so it takes a reader of the hits who can tell them apart: see record/relay.h. */
typedef enum {
    RELAY_NONE,
    RELAY_JUMP, /* It is no return, but the next RELAY_EXIT of the same frame is. */
    RELAY_EXIT,
} Relay;

typedef struct {
    Site site;
    Vantage vantage;
    bool is_tail_call;
    const char *name;     /* Of the function or marker that the event is named after. */
    const char *provider; /* Of a marker; else NULL. */
    Relay relay;
} ProbeTarget;

/* Of ProbeTarget, and never empty. A function's entry comes before its returns. What is left out,
 * and what a hit will not mean, is told to `diagnostics`. The strings last as long as the
 * arguments. */
GArray *targets_find(Binary *binary, const ProbePlace *place, bool may_relay,
                     Diagnostics *diagnostics, GError **error);
