/* Reads the counters of chosen processes and of the machine, and makes records of those that have
 * changed. One thread uses it. Times are on the clock that it is given. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

typedef struct Gauges Gauges;

Gauges *gauges_new(clockid_t clock, bool with_machine);
void gauges_free(Gauges *gauges);

/* Reads the process from now until it has gone. If `birth` is not 0, all that it has used so far
 * belongs to the time since then. */
void gauges_watch(Gauges *gauges, int32_t pid, uint64_t birth);

/* Appends records to `out`. A rate needs two readings, or a birth. */
void gauges_read(Gauges *gauges, GByteArray *out);

/* Ends every series with a zero, and forgets the last reading. */
void gauges_pause(Gauges *gauges, GByteArray *out);
