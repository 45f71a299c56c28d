/* Probe events, laid out as `perf probe` does. Each array is of ProbeSummary. */
#pragma once

#include "probe/summary.h"
#include "views/output.h"

void probes_print(Output *output, const GArray *summaries);

/* The same under a heading, with a hint of what to do next. There is at least one. */
void probes_print_added(Output *output, const GArray *summaries, bool is_dry_run);
