/* Turns what a recording saw of the scheduler into a timeline's spells and wake-ups. It reads
 * switch records and the tracepoints sched_switch, sched_waking, sched_wakeup and
 * sched_wakeup_new, in any mix. */
#pragma once

#include "events/tracepoint.h"
#include "profile/roster.h"

typedef struct Schedule Schedule;

Schedule *schedule_new(Timeline *timeline, Roster *roster, const Header *header);
void schedule_free(Schedule *schedule);

/* Takes every record, in time order. `formats` may be NULL. */
void schedule_observe(Schedule *schedule, const Record *record, TraceFormats *formats);

/* Ends the spells that are still open, at the time of the last record. */
void schedule_finish(Schedule *schedule);
