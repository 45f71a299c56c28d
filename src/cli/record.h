/* What `record` and `timechart record` share. */
#pragma once

#include "cli/targets.h"
#include "record/recorder.h"

enum {
    DEFAULT_COMPRESSION = 3,
};

typedef struct {
    bool is_wanted;
    uint64_t interval;
} HeapSetting;

typedef struct {
    bool is_wanted;
    int64_t threshold_us;
} LockSetting;

typedef struct {
    GArray *orders;     /* Of ProbeOrder; NULL until a --probe. */
    const char *object; /* For those that follow. */
    bool object_is_unused;
    Search search;
} ProbeChoices;

typedef struct {
    RecorderOptions recorder;
    HeapSetting heap;
    LockSetting locks;
    ProbeChoices probes;
    EventSettings events;
    bool quiet;
    bool off_cpu;
    bool io;
    bool no_counters;
    bool no_marks;
    const char *next_command; /* The one to suggest, once the file is written. */
    uint64_t default_frequency;
    uint32_t default_stack_copy_size;
} RecordSettings;

#define RECORDER_DEFAULTS(stacks)                                                                  \
    {                                                                                              \
        .sampler.request = {.call_graph = (stacks), .clock = CLOCK_MONOTONIC},                     \
        .output = "perf.data", .cache.size = CACHE_DEFAULT_SIZE,                                   \
        .compression_level = DEFAULT_COMPRESSION,                                                  \
    }

OptionParser option_stacks; /* CallGraphMode: turns stacks on, and keeps an earlier method. */

/* The steps of a Command, on a RecordSettings. */
void record_configured(void *data);
int record_run(void *data, const Invocation *invocation, GError **error);
void record_clear(void *data);

/* Prints the notices, what was written and what to run next. */
void record_sum_up(const Recorder *recorder, const RecordSettings *settings,
                   Diagnostics *diagnostics);
