/* A plain perf.data: not compressed, in this machine's byte order, and with call chains in place of
 * stack copies. */
#pragma once

#include "perfdata/destination.h"
#include "query/journal.h"

/* A profile keeps no run-time addresses, so this reads the journal's recordings once more. */
bool perf_write(const Journal *journal, const Destination *destination, GError **error);
