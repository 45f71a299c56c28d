/* Folded stacks, as FlameGraph and inferno read them: one `root;...;leaf VALUE` line a stack. */
#pragma once

#include "query/selection.h"
#include "views/output.h"

/* Lines are sorted. Values are in the metric's unit, or are numbers of samples. */
void folded_print(const Catalog *catalog, const Metric *metric, const Lens *lens,
                  bool counts_samples, Output *output);
