/* The lines that can be probed, laid out as `perf probe -L` does. */
#pragma once

#include "probe/lines.h"
#include "views/output.h"

/* `listings` is from `lines_find`. */
void line_listings_print(Output *output, const GArray *listings);
