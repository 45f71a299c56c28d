/* Follows each block of a capture from its allocation to its release. */
#pragma once

#include "stream/sysprof/capture.h"

/* Notes in each allocation's frame what became of it; its execs and exits must have been noted.
 * Returns the sizes of the heaps over time, as StoredReading. */
GArray *capture_heap_follow(Capture *capture);
