#include "record/heap_curve.h"

enum {
    INTERVAL_NS = 10 * 1000 * 1000,
};

void heap_curve_add(HeapCurve *curve, int32_t pid, uint64_t time, uint64_t size, GByteArray *out)
{
    if ((double)size == curve->last.value)
        return;
    if (time - curve->opened >= INTERVAL_NS)
        heap_curve_flush(curve, out);
    curve->last = (StoredReading){time, pid, COUNTER_HEAP, (double)size};
    if (!curve->opened || curve->last.value > curve->highest.value)
        curve->highest = curve->last;
    if (!curve->opened)
        curve->opened = time;
}

void heap_curve_flush(HeapCurve *curve, GByteArray *out)
{
    if (!curve->opened)
        return;
    StoredCounter counter = tracks_own_counter(COUNTER_HEAP);
    if (!curve->is_defined)
        tracks_encode_counter(out, &counter);
    StoredReading readings[] = {curve->highest, curve->last};
    tracks_encode_readings(out, readings, curve->last.value == curve->highest.value ? 1 : 2);
    curve->is_defined = true;
    curve->opened = 0;
}
