/* An optimiser scatters the code of a line, or of an inlined call, and may copy it. To be hit once
 * each time that it runs, a probe goes only where control arrives at that code from elsewhere. */
#pragma once

#include "probe/body.h"

/* What a row of a body is to the code that is sought. */
typedef enum {
    ROLE_NONE,
    ROLE_START,   /* A probe could go there. */
    ROLE_BETWEEN, /* The marker of another statement: after it, the code is arrived at anew. */
} Role;

typedef struct {
    uint64_t address;
    const LineRow *row;
} Arrival;

/* Of Arrival; empty only if no row is ROLE_START. `roles` has a Role for each of the body's rows.
 * With `are_markers`, a row is a point in the code; else it stands for all its instructions. */
GArray *arrivals_find(Body *body, const uint8_t *roles, bool are_markers);
