/* The drainer only copies. Ordering, unwinding and naming happen in the thread that polls. */
#include "api/boundary.h"
#include "api/drainer.h"
#include "api/self.h"
#include "api/source.h"
#include "core/cpu.h"
#include "perfdata/extension.h"
#include "profile/health.h"
#include "stream/host.h"
#include "stream/merger.h"

#include <unistd.h>

enum {
    SWEEP_INTERVAL_US = G_USEC_PER_SEC,
};

/* A time in which a thread of the program's did the library's work. */
typedef struct {
    int32_t tid;
    uint64_t start;
    uint64_t end;
} Errand;

typedef struct {
    Source source;
    Self self;
    Header header;
    Drainer *drainer;
    Merger *merger;
    Pipeline *pipeline;
    Target *target;
    FrameTable *frames;
    GArray *samples_at; /* Of uint64_t, by FrameId. */
    GQueue errands;     /* Those that the stream has not yet passed, oldest first. */
    uint64_t time_reached;
    int64_t last_sweep_us;
    FrameId stack[STACK_MAX_DEPTH + 1];
} LiveSource;

static bool add_sample(void *data, const Hit *hit, GError **error)
{
    LiveSource *live = data;
    FrameId *ids = live->stack;
    const Stack *stack = hit->stack;
    uint32_t depth =
        frame_table_intern_stack(live->frames, stack->frames, stack->depth, stack->end, ids);
    g_array_set_size(live->samples_at, frame_table_count(live->frames));
    g_array_index(live->samples_at, uint64_t, ids[0])++;
    return records_add_sample(live->source.records, hit, ids, depth, error);
}

/* Such samples are left out: to handle them would cause more of them, and perhaps without end. */
static bool is_own_work(const LiveSource *live, const Record *sample)
{
    const Errand *errand = live->errands.head ? live->errands.head->data : NULL;
    return sample->tid == drainer_thread_id(live->drainer) ||
           (errand && sample->tid == errand->tid && sample->time >= errand->start);
}

static bool dispatch(void *data, const Record *record, GError **error)
{
    LiveSource *live = data;
    live->time_reached = MAX(live->time_reached, record->time);
    while (live->errands.head && ((Errand *)live->errands.head->data)->end < record->time)
        g_free(g_queue_pop_head(&live->errands));
    if (record->type == PERF_RECORD_SAMPLE && is_own_work(live, record))
        return true;
    records_add_other(live->source.records, record);
    return pipeline_dispatch(live->pipeline, record, error);
}

/* Forgets the tasks that have gone, once the stream has passed the time of the last sweep. */
static void sweep(LiveSource *live)
{
    if (live->time_reached / 1000 < (uint64_t)live->last_sweep_us + SWEEP_INTERVAL_US)
        return;
    for (FrameId id = 0; id < frame_table_count(live->frames); id++)
        object_mark(frame_table_frame(live->frames, id).object);
    pipeline_sweep(live->pipeline);
    live->last_sweep_us = g_get_monotonic_time();
}

static SondeNext finish(LiveSource *live, GError **error)
{
    if (!merger_finish(live->merger, error) || !pipeline_finish(live->pipeline, error))
        return SONDE_NEXT_FAILED;
    Diagnostics *diagnostics = live->source.diagnostics;
    Health health = health_assess_run(&live->header, pipeline_tally(live->pipeline), diagnostics);
    health_assess_symbols(&health, live->frames, live->samples_at, diagnostics);
    return SONDE_NEXT_END;
}

static SondeNext advance(Source *self, int timeout_ms, GError **error)
{
    LiveSource *live = (LiveSource *)self;
    g_autoptr(GBytes) round = drainer_take(live->drainer, timeout_ms);
    if (!round)
        return drainer_has_stopped(live->drainer) ? finish(live, error) : SONDE_NEXT_AGAIN;
    Errand errand = {gettid(), host_clock(CLOCK_MONOTONIC)};
    sweep(live);
    bool merged = merger_add_round(live->merger, round, error);
    errand.end = host_clock(CLOCK_MONOTONIC);
    g_queue_push_tail(&live->errands, g_memdup2(&errand, sizeof errand));
    return merged ? SONDE_NEXT_RECORD : SONDE_NEXT_FAILED;
}

static void stop(Source *self)
{
    LiveSource *live = (LiveSource *)self;
    drainer_stop(live->drainer, &live->header.run);
}

static void free_source(Source *self)
{
    LiveSource *live = (LiveSource *)self;
    g_clear_pointer(&live->drainer, drainer_free);
    g_clear_pointer(&live->merger, merger_free);
    g_clear_pointer(&live->pipeline, pipeline_free);
    g_clear_pointer(&self->records, records_free);
    g_clear_pointer(&live->frames, frame_table_free);
    g_clear_pointer(&live->target, target_free);
    g_clear_pointer(&live->samples_at, g_array_unref);
    g_queue_clear_full(&live->errands, g_free);
    header_clear(&live->header);
    self_clear(&live->self);
    diagnostics_free(self->diagnostics);
    g_free(live);
}

static bool start_sampling(LiveSource *live, const SondeSampleOptions *asked, GError **error)
{
    if (!boundary_check_flags(asked->flags, SONDE_LINES | SONDE_NO_INLINES | SONDE_THIS_THREAD,
                              error))
        return false;
    if (asked->frequency && asked->period)
        return error_set(error, "there is both a frequency and a period; give only one");
    if (!self_init(&live->self, asked->flags & SONDE_THIS_THREAD, asked->events, error))
        return false;
    host_describe(&live->header);
    const Cpu *cpu = cpu_find(live->header.arch);
    SamplerOptions options = {
        .request = {.frequency = asked->frequency,
                    .period = asked->period,
                    .call_graph = CALL_GRAPH_DWARF,
                    .registers = cpu ? cpu->sample_registers : 0,
                    .clock = CLOCK_MONOTONIC,
                    .sample_cpu = true},
        .events = live->self.specs,
    };
    live->drainer =
        drainer_new(&options, &live->self.scope, &live->header, live->source.diagnostics, error);
    return live->drainer != NULL;
}

static void build_pipeline(LiveSource *live, Naming naming)
{
    RunNotes *run = &live->header.run;
    run->version = EXTENSION_VERSION;
    run->is_polled = true;
    run->call_graph = CALL_GRAPH_DWARF;
    run->stack_copy_size = header_event(&live->header, 0)->attr.sample_stack_user;
    ObjectStoreOptions store = {
        .live = true, .watched = true, .diagnostics = live->source.diagnostics};
    live->target = target_new(&live->header, &store);
    live->pipeline = pipeline_new(&live->header, live->target);
    pipeline_set_sink(live->pipeline, &(Sink){.sample = add_sample, .data = live});
    live->merger = merger_new(&live->header, dispatch, live);
    live->frames = frame_table_new(naming);
    live->samples_at = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    live->source.records = records_new(live->frames);
    live->last_sweep_us = g_get_monotonic_time();
}

Source *live_source_new(const SondeSampleOptions *options, GError **error)
{
    LiveSource *live = g_new0(LiveSource, 1);
    live->source = (Source){advance, stop, free_source, .diagnostics = diagnostics_new()};
    header_init(&live->header);
    SondeSampleOptions asked = {0};
    if (!boundary_take(&asked, sizeof asked, options, error) ||
        !start_sampling(live, &asked, error)) {
        free_source(&live->source);
        return NULL;
    }
    build_pipeline(live, boundary_naming(asked.flags));
    return &live->source;
}
