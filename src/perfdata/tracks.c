#include "perfdata/tracks.h"

#include "perfdata/encode.h"

enum {
    READINGS_PER_RECORD = 2048,
    LONGEST_MARK_TEXT = 4095,
};

typedef union {
    double value;
    uint64_t bits;
} Real;

StoredCounter tracks_own_counter(CounterId id)
{
    static const struct {
        const char *name;
        CounterUnit unit;
    } counters[COUNTER_FIRST_FREE] = {
        [COUNTER_CPU] = {"CPU", COUNTER_PERCENT},
        [COUNTER_RESIDENT] = {"Resident memory", COUNTER_BYTES},
        [COUNTER_FAULTS] = {"Page faults", COUNTER_PER_SECOND},
        [COUNTER_MAJOR_FAULTS] = {"Major faults", COUNTER_PER_SECOND},
        [COUNTER_READ] = {"Read", COUNTER_BYTES_PER_SECOND},
        [COUNTER_WRITTEN] = {"Written", COUNTER_BYTES_PER_SECOND},
        [COUNTER_HEAP] = {"Heap", COUNTER_BYTES},
        [COUNTER_MACHINE_CPU] = {"All CPUs", COUNTER_PERCENT},
        [COUNTER_MACHINE_MEMORY] = {"Memory in use", COUNTER_BYTES},
        [COUNTER_DISK_READ] = {"Disk read", COUNTER_BYTES_PER_SECOND},
        [COUNTER_DISK_WRITTEN] = {"Disk written", COUNTER_BYTES_PER_SECOND},
        [COUNTER_NETWORK_RECEIVED] = {"Network received", COUNTER_BYTES_PER_SECOND},
        [COUNTER_NETWORK_SENT] = {"Network sent", COUNTER_BYTES_PER_SECOND},
    };
    return (StoredCounter){id, counters[id].unit, counters[id].name};
}

void tracks_encode_counter(GByteArray *out, const StoredCounter *counter)
{
    size_t start = extension_begin(out, EXTENSION_COUNTER);
    encode_u32(out, counter->id);
    encode_u32(out, counter->unit);
    encode_text(out, counter->name);
    extension_end(out, start);
}

bool tracks_decode_counter(Cursor payload, StoredCounter *counter)
{
    counter->id = cursor_u32(&payload);
    uint32_t unit = cursor_u32(&payload);
    counter->unit = unit < COUNTER_UNIT_COUNT ? unit : COUNTER_PLAIN;
    counter->name = cursor_string(&payload);
    return !payload.failed;
}

void tracks_encode_readings(GByteArray *out, const StoredReading *readings, size_t count)
{
    for (size_t done = 0; done < count;) {
        size_t end = MIN(count, done + READINGS_PER_RECORD);
        size_t start = extension_begin(out, EXTENSION_READINGS);
        encode_u64(out, end - done);
        for (; done < end; done++) {
            encode_u64(out, readings[done].time);
            encode_u32(out, (uint32_t)readings[done].pid);
            encode_u32(out, readings[done].counter);
            encode_u64(out, (Real){.value = readings[done].value}.bits);
        }
        extension_end(out, start);
    }
}

bool tracks_decode_readings(Cursor payload, GArray *readings)
{
    for (uint64_t count = cursor_u64(&payload); count > 0 && !payload.failed; count--) {
        StoredReading reading;
        reading.time = cursor_u64(&payload);
        reading.pid = (int32_t)cursor_u32(&payload);
        reading.counter = cursor_u32(&payload);
        reading.value = (Real){.bits = cursor_u64(&payload)}.value;
        if (!payload.failed)
            g_array_append_val(readings, reading);
    }
    return !payload.failed;
}

void tracks_encode_mark(GByteArray *out, const StoredMark *mark)
{
    size_t start = extension_begin(out, EXTENSION_MARK);
    encode_u32(out, (uint32_t)mark->pid);
    encode_u32(out, (uint32_t)mark->tid);
    encode_u64(out, mark->start);
    encode_u64(out, mark->duration);
    encode_short_text(out, mark->name, LONGEST_MARK_TEXT);
    encode_short_text(out, mark->group, LONGEST_MARK_TEXT);
    encode_short_text(out, mark->detail, LONGEST_MARK_TEXT);
    extension_end(out, start);
}

bool tracks_decode_mark(Cursor payload, StoredMark *mark)
{
    mark->pid = (int32_t)cursor_u32(&payload);
    mark->tid = (int32_t)cursor_u32(&payload);
    mark->start = cursor_u64(&payload);
    mark->duration = cursor_u64(&payload);
    mark->name = cursor_string(&payload);
    mark->group = cursor_string(&payload);
    mark->detail = cursor_string(&payload);
    return !payload.failed && mark->duration <= UINT64_MAX - mark->start;
}
