/* How many records of each type a recording has, as `perf report --stats` prints it. */
#pragma once

#include "profile/recording.h"
#include "query/sheet.h"
#include "views/output.h"

/* Call it after the replay. */
void stats_print(Output *output, const Recording *recording);

/* The count of each type of record, for programs. */
Sheet *stats_sheet(const Recording *recording);
