#include "unwind/deferred.h"

/* A thread's samples that wait for one cookie. The kernel makes a new one at each entry. */
typedef struct {
    uint64_t cookie;
    GByteArray *samples;
} Waiting;

TABLE_DEFINE(WaitingTable, waiting_table, int32_t, Waiting, hash_u64, TABLE_SAME)

struct Deferred {
    const Header *header;
    RecordHandler *handler;
    void *data;
    WaitingTable by_thread;
};

Deferred *deferred_new(const Header *header, RecordHandler *handler, void *data)
{
    Deferred *deferred = g_new(Deferred, 1);
    *deferred = (Deferred){.header = header, .handler = handler, .data = data};
    return deferred;
}

void deferred_free(Deferred *deferred)
{
    TABLE_FOREACH(slot, &deferred->by_thread)
        g_byte_array_unref(slot->value.samples);
    waiting_table_clear(&deferred->by_thread);
    g_free(deferred);
}

static bool complete(Deferred *deferred, Record *record, Cursor user_part, GError **error)
{
    Words *chain = &record->sample.chain;
    g_autoptr(GByteArray) joined = g_byte_array_new();
    g_byte_array_append(joined, chain->bytes, (chain->count - 2) * sizeof(uint64_t));
    uint64_t marker = chain->swap ? __builtin_bswap64(PERF_CONTEXT_USER) : PERF_CONTEXT_USER;
    g_byte_array_append(joined, (const uint8_t *)&marker, sizeof marker);
    g_byte_array_append(joined, user_part.at, (guint)cursor_remaining(&user_part));
    *chain = (Words){joined->data, joined->len / sizeof(uint64_t), chain->swap};
    return deferred->handler(deferred->data, record, error);
}

static bool release(Deferred *deferred, int32_t tid, Cursor user_part, GError **error)
{
    const Waiting *waiting = waiting_table_find(&deferred->by_thread, tid);
    if (!waiting)
        return true;
    g_autoptr(GByteArray) samples = waiting->samples;
    waiting_table_remove(&deferred->by_thread, tid);
    Record record;
    for (size_t done = 0; done < samples->len; done += record.size) {
        if (record_decode(deferred->header, samples->data + done, &record) &&
            record.sample.chain.count >= 2 && !complete(deferred, &record, user_part, error))
            return false;
    }
    return true;
}

bool deferred_add_sample(Deferred *deferred, const Record *sample, GError **error)
{
    const Words *chain = &sample->sample.chain;
    if (chain->count < 2 || words_at(chain, chain->count - 2) != CONTEXT_USER_DEFERRED)
        return deferred->handler(deferred->data, sample, error);

    uint64_t cookie = words_at(chain, chain->count - 1);
    const Waiting *earlier = waiting_table_find(&deferred->by_thread, sample->tid);
    if (earlier && earlier->cookie != cookie && !release(deferred, sample->tid, (Cursor){0}, error))
        return false;
    bool added;
    Waiting *waiting = &waiting_table_insert(&deferred->by_thread, sample->tid, &added)->value;
    if (added)
        *waiting = (Waiting){cookie, g_byte_array_new()};
    g_byte_array_append(waiting->samples, sample->bytes, sample->size);
    return true;
}

bool deferred_add_other(Deferred *deferred, const Record *record, GError **error)
{
    bool execs = record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
    if (execs || record->type == PERF_RECORD_EXIT)
        return release(deferred, record->tid, (Cursor){0}, error);
    if (record->type != RECORD_CALLCHAIN_DEFERRED)
        return true;
    Cursor body = record->payload;
    uint64_t cookie = cursor_u64(&body);
    uint64_t count = cursor_u64(&body);
    Cursor user_part = cursor_slice(&body, MIN(count, RECORD_MAX_SIZE) * sizeof(uint64_t));
    const Waiting *waiting = waiting_table_find(&deferred->by_thread, record->tid);
    return !waiting || waiting->cookie != cookie ||
           release(deferred, record->tid, user_part, error);
}

bool deferred_finish(Deferred *deferred, GError **error)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(int32_t));
    TABLE_FOREACH(slot, &deferred->by_thread)
        g_array_append_val(threads, slot->key);
    for (guint i = 0; i < threads->len; i++) {
        if (!release(deferred, g_array_index(threads, int32_t, i), (Cursor){0}, error))
            return false;
    }
    return true;
}
