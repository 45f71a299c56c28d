#include "unwind/members.h"

bool members_expand(Readings *readings, const Header *header, const Record *sample,
                    RecordHandler *handler, void *data, GError **error)
{
    const Words *counts = &sample->sample.counts;
    uint64_t format = sample->event->attr.read_format;
    if (counts->count == 0 || !(format & PERF_FORMAT_ID))
        return handler(data, sample, error);

    /* A group gives its size, its times, then each value and id. One counter gives its value, its
     * times, then its id. */
    size_t times =
        !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    bool is_group = format & PERF_FORMAT_GROUP;
    size_t id_place = is_group ? 1 : 1 + times;
    size_t stride = id_place + 1 + !!(format & PERF_FORMAT_LOST);
    for (size_t at = is_group ? 1 + times : 0; at + stride <= counts->count; at += stride) {
        uint64_t value = words_at(counts, at);
        uint64_t id = words_at(counts, at + id_place);
        Event **event = event_id_table_find(&header->events_by_id, id);
        CounterKey key = {id, sample->event->attr.inherit ? sample->tid : 0};
        uint64_t *last = &readings_insert(readings, key, NULL)->value;
        Record member = *sample;
        member.event = event ? *event : sample->event;
        /* A counter goes back only when its thread's id has been reused. */
        member.sample.period = value >= *last ? value - *last : value;
        *last = value;
        if (member.sample.period && (event || !is_group) && !handler(data, &member, error))
            return false;
    }
    return true;
}
