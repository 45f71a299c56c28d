/* The size of one process's heap over time, as a counter. Of each short interval it keeps the
 * highest size and the last, so that no peak is missed. A zeroed one is empty. */
#pragma once

#include "perfdata/tracks.h"

typedef struct {
    uint64_t opened; /* When the interval in hand began; 0 if there is none. */
    StoredReading highest;
    StoredReading last;
    bool is_defined;
} HeapCurve;

/* Both append records to `out`. */
void heap_curve_add(HeapCurve *curve, int32_t pid, uint64_t time, uint64_t size, GByteArray *out);
void heap_curve_flush(HeapCurve *curve, GByteArray *out);
