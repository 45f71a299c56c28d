/* Event attributes as files hold them: of any size, in either byte order. */
#pragma once

#include "core/cursor.h"
#include "perfdata/format.h"

/* Reads all of `bytes`. Fields beyond those that sonde knows are dropped. */
void attr_decode(Cursor bytes, struct perf_event_attr *attr);

/* The smallest size in the kernel's history that holds the fields in use. Old readers refuse an
 * attribute that is larger than their own. */
uint32_t attr_smallest_size(const struct perf_event_attr *attr);

/* Whether the event's period is nanoseconds of CPU time. */
bool attr_is_cpu_clock(const struct perf_event_attr *attr);

/* In the config1 of a cpu-clock that the collector's timers sampled. Its periods include the time
 * in the kernel, though its stacks do not. */
#define ATTR_TIMER_MARK UINT64_C(0x534f4e4454494d45)

static inline bool attr_is_timer(const struct perf_event_attr *attr)
{
    return attr_is_cpu_clock(attr) && attr->config1 == ATTR_TIMER_MARK;
}

/* Whether its samples stand for CPU time: a clock's, or those of the cycle counter. */
bool attr_measures_cpu_time(const struct perf_event_attr *attr);

/* The CPU time that samples with this total period stand for. False if they cannot tell it. */
bool attr_cpu_ns(const struct perf_event_attr *attr, uint64_t samples, uint64_t period,
                 uint64_t *ns);

/* perf's name for the event, with its modifiers. Free it with g_free. */
char *attr_name(const struct perf_event_attr *attr);
