/* Sampling without perf events: the collector gives each thread a timer on its CPU clock, and
 * reports the maps and tasks too. The recording reads as one of cpu-clock. */
#pragma once

#include "record/collection.h"
#include "record/recorder.h"

/* Decides whether timers take the samples: when -e asks for them, or when the options name no event
 * and the kernel allows none. If so it sets `sampler.by_timers` and adds to `instruments`. */
bool timer_choose(RecorderOptions *options, bool off_cpu, GPtrArray *instruments,
                  Diagnostics *diagnostics, GError **error);

/* Makes the first event's records from the collector's messages. */
Listener *timer_listener_new(uint64_t period_ns, bool command_lines);

/* Adds the event that stands for the timers. */
void timer_add_event(Header *live, const SamplingRequest *request, bool inherit);
