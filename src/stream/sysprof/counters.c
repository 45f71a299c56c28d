#include "stream/sysprof/counters.h"

#include "perfdata/tracks.h"

enum {
    COUNTER_NAME_SIZE = 32,
    DESCRIPTION_SIZE = 52,
    READINGS_IN_GROUP = 8,
    MARK_GROUP_SIZE = 24,
    MARK_NAME_SIZE = 40,
};

static uint16_t read_count(Cursor *body)
{
    uint16_t count = cursor_u16(body);
    cursor_bytes(body, 6);
    return count;
}

/* A capture has no units. These are of the categories that Sysprof itself records. */
static CounterUnit unit_of(const char *category)
{
    if (g_str_equal(category, "CPU Percent") || g_str_equal(category, "CPU Frequency"))
        return COUNTER_PERCENT;
    return COUNTER_PLAIN;
}

bool capture_counters_define(CaptureCounters *counters, const Capture *capture,
                             const CaptureFrame *frame, GByteArray *out)
{
    Cursor body = capture_body(capture, frame);
    for (uint16_t count = read_count(&body); count > 0; count--) {
        g_autofree char *category = capture_field(&body, COUNTER_NAME_SIZE);
        g_autofree char *name = capture_field(&body, COUNTER_NAME_SIZE);
        cursor_bytes(&body, DESCRIPTION_SIZE);
        /* Bit fields: the id in three bytes, then the type. */
        uint32_t word = cursor_u32(&body);
        uint32_t id = capture->is_big_endian ? word >> 8 : word & 0xffffff;
        bool is_real = capture->is_big_endian ? word & 0xff : word >> 24;
        cursor_u64(&body);
        if (body.failed)
            return false;
        CaptureCounter counter = {COUNTER_FIRST_FREE + (uint32_t)counters->count, is_real};
        if (capture_counters_find(counters, id))
            continue;
        capture_counters_insert(counters, id, NULL)->value = counter;
        g_autofree char *title = g_strconcat(category, *category ? ": " : "", name, NULL);
        tracks_encode_counter(out, &(StoredCounter){counter.id, unit_of(category), title});
    }
    return true;
}

bool capture_counters_read(const CaptureCounters *counters, const Capture *capture,
                           const CaptureFrame *frame, GByteArray *out)
{
    Cursor body = capture_body(capture, frame);
    for (uint16_t groups = read_count(&body); groups > 0; groups--) {
        Cursor ids = cursor_slice(&body, READINGS_IN_GROUP * sizeof(uint32_t));
        Cursor values = cursor_slice(&body, READINGS_IN_GROUP * sizeof(uint64_t));
        if (body.failed)
            return false;
        StoredReading readings[READINGS_IN_GROUP];
        size_t count = 0;
        while (cursor_remaining(&ids)) {
            uint32_t id = cursor_u32(&ids);
            union {
                int64_t whole;
                double real;
            } value = {.whole = (int64_t)cursor_u64(&values)};
            /* The id 0 fills a group. */
            const CaptureCounter *counter = id ? capture_counters_find(counters, id) : NULL;
            if (counter && (!counter->is_real || __builtin_isfinite(value.real)))
                readings[count++] =
                    (StoredReading){frame->time, MAX(frame->pid, 0), counter->id,
                                    counter->is_real ? value.real : (double)value.whole};
        }
        tracks_encode_readings(out, readings, count);
    }
    return true;
}

bool capture_mark_encode(const Capture *capture, const CaptureFrame *frame, GByteArray *out)
{
    Cursor body = capture_body(capture, frame);
    int64_t duration = (int64_t)cursor_u64(&body);
    g_autofree char *group = capture_field(&body, MARK_GROUP_SIZE);
    g_autofree char *name = capture_field(&body, MARK_NAME_SIZE);
    int32_t pid = MAX(frame->pid, 0);
    StoredMark mark = {pid,  pid,   frame->time,         (uint64_t)MAX(duration, 0),
                       name, group, cursor_string(&body)};
    if (!body.failed)
        tracks_encode_mark(out, &mark);
    return !body.failed;
}
