/* The kernel's accounts of a command, which stand in for the counters that a user is refused. */
#pragma once

#include "events/counts.h"

#include <sys/resource.h>

bool rusage_knows(const EventSpec *spec);

/* The event's count between two readings of the accounts, which must know it. */
Reading rusage_reading(const EventSpec *spec, const struct rusage *before,
                       const struct rusage *after);
