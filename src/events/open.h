/* perf_event_open, and its refusals in words. */
#pragma once

#include "perfdata/format.h"

#include <glib.h>

/* The descriptor, closed on exec, or -1. The error's code is the errno, and its message names the
 * setting or limit at fault and the cure. `tid` 0 is the calling thread. */
int event_open(const struct perf_event_attr *attr, int32_t tid, int cpu, GError **error);
