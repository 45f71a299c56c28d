/* The recent past of a live stream: its samples, of which fewer remain the older they are.
 *
 * A sample's chance of still being here halves with each half-life. So costs decay as they would
 * under a shrinking weight, but what remains is whole samples, which every query and perf.data can
 * take, and a function with many rare stacks fades no faster than one with a single stack.
 *
 * Its lock also stands for the objects that its frames lie in. Hold it for every call
 * here, and for any use of those objects. */
#pragma once

#include "unwind/pipeline.h"

/* A task in a stack, stored once. */
typedef struct {
    int32_t pid;
    int32_t tid;
    const char *comm;   /* Equal names are the same pointer. */
    const char *cgroup; /* The same; NULL when unknown. */
    uint64_t cgroup_id;
    const StackFrame *frames;
    uint32_t depth;
    UnwindEnd end;
    uint32_t uses; /* By the samples that are held. */
    uint32_t pins; /* By those of snapshots. */
} Trace;

typedef struct {
    Trace *trace;
    uint64_t time;
    uint64_t period;
    const Event *event;
    int32_t cpu;
    double expiry; /* The stream's age, in half-lives, at which it goes. */
} HeldSample;

/* With only its event, time, task, CPU and period. */
static inline Record held_sample_record(const HeldSample *sample)
{
    return (Record){.event = sample->event,
                    .time = sample->time,
                    .pid = sample->trace->pid,
                    .tid = sample->trace->tid,
                    .cpu = sample->cpu,
                    .sample.period = sample->period};
}

typedef struct Recent Recent;

/* With a half-life of 0, samples go only to make room. Their times must be those of
 * CLOCK_MONOTONIC. */
Recent *recent_new(int64_t half_life_us);
void recent_free(Recent *recent);

/* Threads get it in turn. */
void recent_lock(Recent *recent);
void recent_unlock(Recent *recent);

Sink recent_sink(Recent *recent);

/* Drops the samples whose time has come, and marks the objects of all that are still held. */
void recent_sweep(Recent *recent);
void recent_empty(Recent *recent);

/* The stream has ended, so time stands still. */
void recent_close(Recent *recent);

/* What was held at one moment. Its traces and their objects last as long as it does. */
typedef struct {
    Recent *recent;
    GArray *samples; /* Of HeldSample, in time order. */
    Tally tally;     /* Of those. Losses fade as samples do. */
    uint64_t lost_since_start;
    const GByteArray *notices; /* The recorder's, as records. */
} Snapshot;

Snapshot *snapshot_take(Recent *recent);
void snapshot_free(Snapshot *snapshot);

static inline const HeldSample *snapshot_sample(const Snapshot *snapshot, guint index)
{
    return &g_array_index(snapshot->samples, HeldSample, index);
}
