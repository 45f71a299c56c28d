/* Leader sampling. A sample that reads its group's counters stands for one sample of each member,
 * whose period is how far that counter has moved. */
#pragma once

#include "stream/merger.h"

typedef struct {
    uint64_t id;
    int32_t tid; /* An inherited counter counts for each thread apart. */
} CounterKey;

static inline uint64_t counter_key_hash(CounterKey key)
{
    return hash_pair(key.id, (uint64_t)key.tid);
}

static inline bool counter_key_same(CounterKey a, CounterKey b)
{
    return a.id == b.id && a.tid == b.tid;
}

/* The last reading of each counter. */
TABLE_DEFINE(Readings, readings, CounterKey, uint64_t, counter_key_hash, counter_key_same)

/* Hands `handler` a sample for each member that has moved, or the sample itself if it reads none.
 */
bool members_expand(Readings *readings, const Header *header, const Record *sample,
                    RecordHandler *handler, void *data, GError **error);
