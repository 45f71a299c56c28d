/* The variables at a probe's place, laid out as `perf probe -V` does. */
#pragma once

#include "probe/visible.h"
#include "views/output.h"

/* `place` is as the user wrote it, and `sites` is from `visible_find`. */
void variables_print(Output *output, const char *place, const GArray *sites);
