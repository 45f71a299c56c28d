/* Other tools' formats. Each lays out a journal as it goes, and holds no copy of what it wrote. */
#pragma once

#include "query/journal.h"
#include "views/output.h"

/* These two want a journal by place, and take several metrics, of which the first is shown. */
void pprof_print(const Journal *journal, Output *output);
void callgrind_print(const Journal *journal, Output *output);

/* These give each metric its own tracks. */
void firefox_print(const Journal *journal, Output *output);
void speedscope_print(const Journal *journal, Output *output);

/* These take at most one metric. */
void chrome_print(const Journal *journal, Output *output);
void flame_graph_print(const Journal *journal, Output *output);
