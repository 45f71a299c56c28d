/* The kernel's events that tell when threads leave a CPU and come back to one.
 *
 * Switch records are small and time every wait. They have rings of their own, as have the stacks,
 * so a flood of switches costs only stacks, and never the CPU's samples or a wait's length. */
#pragma once

#include "perfdata/record.h"
#include "record/sampler.h"

/* Helpers in the live header. All but the first are NULL where the kernel does not allow them. */
typedef struct {
    const Event *switches;
    const Event *stacks;       /* A sample just before each switch out. */
    const Event *brief_stacks; /* The same with a short copy, which stands in during a flood. */
    const Event *stalls;       /* A sample just before an uninterruptible sleep. */
    const Event *wakes;        /* A sample of whoever wakes a thread. */
    uint32_t woken_offset;     /* Where its payload has that thread's id. */
} SwitchEvents;

typedef struct Switches Switches;

/* Takes the locked memory that it cannot do without, so call it before the sampler takes the rest.
 */
Switches *switches_new(const SamplerOptions *sampler, Diagnostics *diagnostics, GError **error);
void switches_free(Switches *switches);

/* Switch records come from now on, or from the command's exec. The rest waits to be enabled. */
bool switches_open(Switches *switches, const Scope *scope, Header *live, GError **error);
const SwitchEvents *switches_events(const Switches *switches);

/* How much the kernel tells beside the switch records. */
typedef enum {
    SWITCHES_BARE,
    SWITCHES_BRIEF,
    SWITCHES_FULL,
} SwitchDetail;

void switches_set_detail(Switches *switches, SwitchDetail detail);

/* Appends a `struct pollfd` for each ring. */
void switches_watch(const Switches *switches, GArray *poll_fds);
void switches_drain(Switches *switches, GByteArray *out);

static inline bool record_is_switch(const Record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline bool record_is_of_stacks(const Record *record, const SwitchEvents *events)
{
    return record->event == events->stacks || record->event == events->brief_stacks;
}
