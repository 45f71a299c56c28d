/* Which threads and CPUs of a timeline are worth a row in a chart. */
#pragma once

#include "profile/timeline.h"

enum {
    MOST_CPUS_SHOWN = 8192, /* Linux's own limit, so a higher number is damage. */
};

typedef struct {
    /* Of strings, each an id or a name, of a process or a thread. If not NULL, it alone decides. */
    const GPtrArray *chosen;
    /* Else the busiest so many are taken, with any that has marks or ran for 1% of the time. */
    uint32_t fewest;
} CastRule;

typedef struct {
    ThreadId thread;
    uint64_t running_ns;
    uint32_t mark_rows;
    const TimelineThread *identity;
} CastMember;

/* An array of CastMember, by pid and tid. `left_out` gets how many other threads ran. */
GArray *cast_choose(const Timeline *timeline, const CastRule *rule, uint32_t *left_out);

bool cast_thread_is_called(const TimelineThread *thread, const char *name);
