#include "record/watch.h"

#include "record/takeover.h"

enum {
    MOST_NOTICES = 100,
};

struct Watch {
    RecorderOptions options;
    GPtrArray *instruments;
    Recorder *recorder;
    GThread *thread;    /* NULL once it has been joined. */
    GAsyncQueue *ended; /* The thread's last act is to put something here. */
};

static void *run(void *data)
{
    Watch *watch = data;
    recorder_run(watch->recorder, NULL);
    g_async_queue_push(watch->ended, watch);
    return NULL;
}

Watch *watch_start(const RecorderOptions *options, int64_t half_life_us, Diagnostics *diagnostics,
                   GError **error)
{
    g_autoptr(Watch) watch = g_new(Watch, 1);
    *watch = (Watch){
        .options = *options, .instruments = instruments_new(), .ended = g_async_queue_new()};
    watch->options.recent = recent_new(half_life_us);
    takeover_add(watch->instruments, &watch->options.sampler);
    watch->options.instruments = watch->instruments;
    watch->options.no_command_lines = true;
    watch->options.sampler.request.clock = CLOCK_MONOTONIC;
    watch->options.sampler.request.sample_cpu = true;
    watch->options.sampler.request.sample_cgroup = true;
    diagnostics_limit(diagnostics, MOST_NOTICES);
    watch->recorder = recorder_start(&watch->options, diagnostics, error);
    if (!watch->recorder)
        return NULL;
    watch->thread = g_thread_new("sonde-rings", run, watch);
    return g_steal_pointer(&watch);
}

void watch_stop(Watch *watch)
{
    if (!watch->thread)
        return;
    recorder_stop(watch->recorder);
    g_thread_join(g_steal_pointer(&watch->thread));
}

void watch_free(Watch *watch)
{
    watch_stop(watch);
    g_clear_pointer(&watch->recorder, recorder_free);
    recent_free(watch->options.recent);
    g_ptr_array_unref(watch->instruments);
    g_async_queue_unref(watch->ended);
    g_free(watch);
}

WatchState watch_wait(Watch *watch, int64_t timeout_us)
{
    if (watch->thread && !g_async_queue_timeout_pop(watch->ended, (guint64)MAX(timeout_us, 0)))
        return WATCH_RUNNING;
    watch_stop(watch);
    /* The recorder no longer takes the signals. */
    Scope *scope = watch_scope(watch);
    scope_is_over(scope, 0);
    return scope->stop_signal ? WATCH_INTERRUPTED : WATCH_ENDED;
}

Recent *watch_recent(Watch *watch)
{
    return watch->options.recent;
}

const Header *watch_header(const Watch *watch)
{
    return recorder_header(watch->recorder);
}

Scope *watch_scope(Watch *watch)
{
    return recorder_scope(watch->recorder);
}
