/* Where a function of a program ends. The kernel's return probes rewrite the return address, which
 * crashes Go, aborts C++ exceptions and cuts stacks, so these places are probed instead. */
#pragma once

#include "probe/sites.h"

typedef struct {
    uint64_t address;
    bool is_tail_call; /* It jumps to another function, so the result is not known yet. */
} FunctionExit;

/* Of FunctionExit, for the function that starts at `entry`, its cold parts included. Where they
 * cannot all be known, the error says why. */
GArray *exits_find(Binary *binary, const Site *entry, GError **error);
