#include "record/latency.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"

typedef struct {
    CallKey key;
    Record entry;     /* Its chain and payload point into `words`. */
    uint64_t words[]; /* The chain, and then the payload. */
} Call;

struct Latencies {
    const Event *event;
    GHashTable *threads; /* From a thread to the set of its open calls. */
    uint64_t entered;
    uint64_t returned;
    uint64_t chain[CHAIN_MAX_ENTRIES];
};

static guint hash_key(const void *data)
{
    const CallKey *key = data;
    return (guint)hash_pair(key->stack_pointer, key->probe);
}

static gboolean same_key(const void *first, const void *second)
{
    const CallKey *a = first;
    const CallKey *b = second;
    return a->stack_pointer == b->stack_pointer && a->probe == b->probe;
}

Latencies *latencies_new(Header *live)
{
    Latencies *latencies = g_new0(Latencies, 1);
    latencies->event = synthetic_add_event(live, SYNTHETIC_LATENCY);
    latencies->threads =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    return latencies;
}

void latencies_free(Latencies *latencies)
{
    g_hash_table_unref(latencies->threads);
    g_free(latencies);
}

static GHashTable *calls_of(Latencies *latencies, int32_t tid)
{
    GHashTable *calls = g_hash_table_lookup(latencies->threads, GINT_TO_POINTER(tid));
    if (!calls) {
        calls = g_hash_table_new_full(hash_key, same_key, g_free, NULL);
        g_hash_table_insert(latencies->threads, GINT_TO_POINTER(tid), calls);
    }
    return calls;
}

void latencies_enter(Latencies *latencies, CallKey key, const Hit *hit)
{
    const Sample *sample = &hit->record->sample;
    size_t length = chain_from_stack(hit->stack, latencies->chain);
    Call *call = g_malloc(sizeof(Call) + length * sizeof(uint64_t) + sample->raw_size);
    call->key = key;
    call->entry = *hit->record;
    call->entry.event = latencies->event;
    call->entry.misc = record_mode(hit->record);
    call->entry.sample = (Sample){
        .ip = sample->ip,
        .chain = {memcpy(call->words, latencies->chain, length * sizeof(uint64_t)),
                  (uint32_t)length},
        .raw = memcpy(call->words + length, sample->raw, sample->raw_size),
        .raw_size = sample->raw_size,
        .end = hit->stack->end,
    };
    g_hash_table_add(calls_of(latencies, hit->record->tid), call);
    latencies->entered++;
}

void latencies_return(Latencies *latencies, CallKey key, const Record *record, uint64_t since,
                      GByteArray *out)
{
    g_autofree Call *call = NULL;
    g_hash_table_steal_extended(calls_of(latencies, record->tid), &key, (void **)&call, NULL);
    if (!call || call->entry.time < since || call->entry.time > record->time)
        return;
    call->entry.sample.period = record->time - call->entry.time;
    call->entry.time = record->time;
    encode_plain_sample(out, &call->entry);
    latencies->returned++;
}

void latencies_end_thread(Latencies *latencies, int32_t tid)
{
    g_hash_table_remove(latencies->threads, GINT_TO_POINTER(tid));
}

void latencies_forget(Latencies *latencies)
{
    g_hash_table_remove_all(latencies->threads);
}

void latencies_finish(Latencies *latencies, GByteArray *out)
{
    if (latencies->returned == latencies->entered)
        return;
    extension_encode_notice(
        out,
        "%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " calls have no latency, since no return "
        "was seen: they were left by an exception, longjmp or exit, or outlasted the recording",
        latencies->entered - latencies->returned, latencies->entered);
}
