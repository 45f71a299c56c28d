#include "record/recent.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"

#include <math.h>

enum {
    /* Beyond either, samples age early. That bounds memory, and the time to draw a frame. */
    MOST_SAMPLES = 250 * 1000,
    MOST_FRAMES = 1000 * 1000,
};

#define HALF_LIVES_WHEN_FULL 0.25

static uint64_t hash_trace(const Trace *trace)
{
    uint64_t hash = hash_pair((uint64_t)trace->tid, hash_string(trace->comm));
    for (uint32_t i = 0; i < trace->depth; i++)
        hash = hash_pair(hash, trace->frames[i].offset + (uintptr_t)trace->frames[i].object);
    return hash;
}

static bool same_frame(const StackFrame *a, const StackFrame *b)
{
    return a->address == b->address && a->object == b->object && a->offset == b->offset &&
           a->kind == b->kind && a->is_return == b->is_return;
}

static bool same_trace(const Trace *a, const Trace *b)
{
    bool same = a->pid == b->pid && a->tid == b->tid && a->cgroup_id == b->cgroup_id &&
                a->depth == b->depth && a->end == b->end && g_str_equal(a->comm, b->comm);
    for (uint32_t i = 0; same && i < a->depth; i++)
        same = same_frame(&a->frames[i], &b->frames[i]);
    return same;
}

TABLE_DEFINE(Traces, traces, Trace *, bool, hash_trace, same_trace)

struct Recent {
    GMutex turn; /* Whoever waits for the lock holds this, so that it cannot be overtaken. */
    GMutex lock;
    Traces traces;
    GArray *samples;
    size_t frames; /* In the traces that are in use. */
    uint64_t draws;

    int64_t half_life_us;
    int64_t end_us;
    double early_ageing;
    double lost; /* As of `lost_at`, which is an age. */
    double lost_at;
    uint64_t lost_since_start;
    GByteArray *notices;
};

Recent *recent_new(int64_t half_life_us)
{
    Recent *recent = g_new(Recent, 1);
    *recent = (Recent){
        .samples = g_array_new(FALSE, FALSE, sizeof(HeldSample)),
        .half_life_us = half_life_us,
        .end_us = INT64_MAX,
        .notices = g_byte_array_new(),
    };
    g_mutex_init(&recent->turn);
    g_mutex_init(&recent->lock);
    return recent;
}

static void trace_free(Trace *trace)
{
    g_ref_string_release((char *)trace->comm);
    if (trace->cgroup)
        g_ref_string_release((char *)trace->cgroup);
    g_free((StackFrame *)trace->frames);
    g_free(trace);
}

void recent_free(Recent *recent)
{
    TABLE_FOREACH(slot, &recent->traces)
        trace_free(slot->key);
    traces_clear(&recent->traces);
    g_array_unref(recent->samples);
    g_byte_array_unref(recent->notices);
    g_mutex_clear(&recent->turn);
    g_mutex_clear(&recent->lock);
    g_free(recent);
}

void recent_lock(Recent *recent)
{
    g_mutex_lock(&recent->turn);
    g_mutex_lock(&recent->lock);
    g_mutex_unlock(&recent->turn);
}

void recent_unlock(Recent *recent)
{
    g_mutex_unlock(&recent->lock);
}

/* In half-lives. */
static double age_at(const Recent *recent, int64_t time_us)
{
    return recent->early_ageing +
           (recent->half_life_us ? (double)time_us / (double)recent->half_life_us : 0);
}

static double age_now(const Recent *recent)
{
    return age_at(recent, MIN(g_get_monotonic_time(), recent->end_us));
}

/* Steps of the golden ratio spread more evenly than random numbers, so shares jitter less. */
static double draw_lifetime(Recent *recent)
{
    uint64_t fraction = ++recent->draws * 0x9e3779b97f4a7c15;
    return -log2((double)(fraction >> 11 | 1) * 0x1p-53);
}

static Trace *use_trace(Recent *recent, const Hit *hit)
{
    Trace wanted = {
        .pid = hit->record->pid,
        .tid = hit->record->tid,
        .comm = hit->comm,
        .cgroup_id = hit->record->sample.cgroup,
        .frames = hit->stack->frames,
        .depth = hit->stack->depth,
        .end = hit->stack->end,
    };
    bool added;
    TracesSlot *slot = traces_insert(&recent->traces, &wanted, &added);
    if (added) {
        wanted.comm = g_ref_string_new_intern(hit->comm);
        wanted.cgroup = hit->cgroup ? g_ref_string_new_intern(hit->cgroup) : NULL;
        wanted.frames = g_memdup2(wanted.frames, wanted.depth * sizeof(StackFrame));
        slot->key = g_memdup2(&wanted, sizeof wanted);
    }
    if (slot->key->uses++ == 0)
        recent->frames += wanted.depth;
    return slot->key;
}

static void drop_if_idle(Recent *recent, Trace *trace)
{
    if (trace->uses || trace->pins)
        return;
    traces_remove(&recent->traces, trace);
    trace_free(trace);
}

static void drop_expired(Recent *recent, double age)
{
    guint kept = 0;
    for (guint i = 0; i < recent->samples->len; i++) {
        HeldSample sample = g_array_index(recent->samples, HeldSample, i);
        if (sample.expiry > age) {
            g_array_index(recent->samples, HeldSample, kept++) = sample;
        } else if (--sample.trace->uses == 0) {
            recent->frames -= sample.trace->depth;
            drop_if_idle(recent, sample.trace);
        }
    }
    g_array_set_size(recent->samples, kept);
}

static bool is_full(const Recent *recent)
{
    return recent->samples->len > MOST_SAMPLES || recent->frames > MOST_FRAMES;
}

static bool add_sample(void *data, const Hit *hit, GError **error)
{
    Recent *recent = data;
    const Record *record = hit->record;
    HeldSample sample = {
        .trace = use_trace(recent, hit),
        .time = record->time,
        .period = record->sample.period,
        .cpu = record->cpu,
        .event = record->event,
        .expiry = age_at(recent, (int64_t)(record->time / 1000)) + draw_lifetime(recent),
    };
    g_array_append_val(recent->samples, sample);
    while (is_full(recent)) {
        recent->early_ageing += HALF_LIVES_WHEN_FULL;
        drop_expired(recent, age_now(recent));
    }
    return true;
}

static void fade_losses(Recent *recent)
{
    double age = MAX(age_now(recent), recent->lost_at);
    recent->lost *= exp2(recent->lost_at - age);
    recent->lost_at = age;
}

static bool note_trouble(void *data, const Record *record, GError **error)
{
    Recent *recent = data;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) {
        fade_losses(recent);
        recent->lost += (double)record->lost;
        recent->lost_since_start += record->lost;
    }
    if (record->type == RECORD_EVENT_TYPE &&
        extension_open(record->payload).kind == EXTENSION_NOTICE)
        encode_bytes(recent->notices, record->bytes, record->size);
    return true;
}

Sink recent_sink(Recent *recent)
{
    return (Sink){add_sample, note_trouble, recent};
}

void recent_sweep(Recent *recent)
{
    drop_expired(recent, age_now(recent));
    TABLE_FOREACH(slot, &recent->traces) {
        for (uint32_t i = 0; i < slot->key->depth; i++)
            object_mark(slot->key->frames[i].object);
    }
}

void recent_empty(Recent *recent)
{
    drop_expired(recent, INFINITY);
    recent->lost = 0;
}

void recent_close(Recent *recent)
{
    recent->end_us = MIN(recent->end_us, g_get_monotonic_time());
}

Snapshot *snapshot_take(Recent *recent)
{
    drop_expired(recent, age_now(recent));
    fade_losses(recent);
    Snapshot *snapshot = g_new(Snapshot, 1);
    *snapshot = (Snapshot){
        .recent = recent,
        .samples = g_array_copy(recent->samples),
        .tally = {.lost_samples = (uint64_t)llround(recent->lost),
                  .events = g_array_new(FALSE, TRUE, sizeof(EventTally))},
        .lost_since_start = recent->lost_since_start,
        .notices = recent->notices,
    };
    for (guint i = 0; i < snapshot->samples->len; i++) {
        const HeldSample *sample = snapshot_sample(snapshot, i);
        sample->trace->pins++;
        Record record = held_sample_record(sample);
        tally_count(&snapshot->tally, &record, sample->trace->end);
    }
    return snapshot;
}

void snapshot_free(Snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->samples->len; i++) {
        Trace *trace = snapshot_sample(snapshot, i)->trace;
        trace->pins--;
        drop_if_idle(snapshot->recent, trace);
    }
    g_array_unref(snapshot->samples);
    g_array_unref(snapshot->tally.events);
    g_free(snapshot);
}
