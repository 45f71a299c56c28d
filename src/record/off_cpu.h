/* The instrument behind --off-cpu: where each thread waited, for how long, and for whom. */
#pragma once

#include "record/instrument.h"

Instrument *off_cpu_new(void);
