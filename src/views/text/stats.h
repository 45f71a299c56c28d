/* How many records of each type a recording has, as `perf report --stats` prints it. */
#pragma once

#include "profile/recording.h"
#include "views/output.h"

/* Call it after the replay. */
void stats_print(Output *output, const Recording *recording);
