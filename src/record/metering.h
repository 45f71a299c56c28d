/* The instrument behind the timeline's counters. It reads those of the target's processes and of
 * any other once that has been sampled, so that idle ones cost nothing; and for whole CPUs, those
 * of the machine. procfs can make a reader wait, so it has a thread of its own. */
#pragma once

#include "record/instrument.h"

Instrument *metering_new(void);
