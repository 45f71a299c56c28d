#include "record/recorder.h"

#include "core/cpu.h"
#include "perfdata/extension.h"
#include "record/control.h"
#include "record/preamble.h"
#include "record/prompt.h"
#include "record/scribe.h"
#include "record/subject.h"
#include "record/takeover.h"
#include "stream/host.h"

#include <poll.h>
#include <stdatomic.h>

enum {
    TICK_US = 50 * 1000,
    /* Maps and tasks come in bursts, so after some they wake the recorder no sooner. */
    REST_MS = 5,
    /* A command line can be read only while its process lives. */
    SHORT_REST_MS = 1,
    /* To wake the other threads costs as much as dozens of samples, so passes over the rings are
     * gathered into one round, up to this age or size. */
    LONGEST_ROUND_US = 190 * 1000,
    LARGEST_ROUND = 768 * 1024,
    /* News of maps and tasks takes effect only once further rounds have followed it. */
    HURRY_US = 3 * TICK_US,
    /* Beyond this, samples are left to the rings, which count what they drop. */
    LARGEST_BACKLOG = 256 * 1024 * 1024,
};

#define NEVER INT64_MAX

struct Recorder {
    const RecorderOptions *options;
    Diagnostics *diagnostics;
    Scope scope;
    JitRuntimes *runtimes; /* NULL without --jit. */
    Control control;

    Header live;
    Header stored;
    Sampler *sampler;
    Destination destination;
    Writer *writer;
    Scribe *scribe;

    GByteArray *round; /* While the rings are being drained. */
    int64_t round_start_us;
    int64_t hurry_end_us; /* Until then, each pass is a round of its own. */
    bool has_news;        /* The last pass found maps or tasks. */

    int64_t delay_end_us;
    int64_t end_us;
    bool sampling;
    int64_t sampling_since_us; /* 0 until it first samples. */
    uint32_t toggles_seen;
    atomic_bool stopped;
    RunNotes accounts; /* Of the spells of sampling that have ended. */
};

static void begin_spell(Recorder *recorder)
{
    int64_t now = g_get_monotonic_time();
    if (!recorder->sampling_since_us && recorder->options->duration_us)
        recorder->end_us = now + recorder->options->duration_us;
    recorder->sampling_since_us = now;
    recorder->delay_end_us = NEVER;
    recorder->sampling = true;
}

static void end_spell(Recorder *recorder)
{
    Scope *scope = &recorder->scope;
    if (scope->kind == SCOPE_OF_COMMAND && scope->workload.exited)
        g_array_index(scope->subjects, Subject, 0).latest = scope->workload.time;
    else
        subjects_refresh_with_descendants(scope->subjects);
    CpuTime time = subjects_cpu_time(scope->subjects);
    recorder->accounts.elapsed_ns +=
        (uint64_t)(g_get_monotonic_time() - recorder->sampling_since_us) * 1000;
    recorder->accounts.user_ns += time.user_ns;
    recorder->accounts.system_ns += time.system_ns;
    recorder->sampling = false;
}

static void enable_instruments(const Recorder *recorder, bool enabled)
{
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, enable)
        instrument->enable(instrument, enabled);
}

/* A ControlSwitch. */
static bool set_sampling(void *data, bool on, const char *event)
{
    Recorder *recorder = data;
    if (event && !sampler_has_event(recorder->sampler, event))
        return false;
    if (on && !recorder->sampling) {
        subjects_restart_clocks(recorder->scope.subjects);
        begin_spell(recorder);
    }
    sampler_enable(recorder->sampler, on, event);
    if (!event)
        enable_instruments(recorder, on);
    if (!on && !event && recorder->sampling)
        end_spell(recorder);
    return true;
}

static bool open_sampler(Recorder *recorder, SamplerOptions options, Diagnostics *diagnostics,
                         GError **error)
{
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, arm) {
        if (!instrument->arm(instrument, error))
            return false;
    }
    const Cpu *cpu = cpu_find(recorder->stored.arch);
    options.request.registers = cpu ? cpu->sample_registers : 0;
    options.request.enable_on_exec =
        recorder->scope.kind == SCOPE_OF_COMMAND && recorder->options->delay_us == 0;
    recorder->sampler =
        sampler_new(&options, &recorder->scope, &recorder->live, diagnostics, error);
    if (options.request.enable_on_exec)
        begin_spell(recorder);
    return recorder->sampler != NULL;
}

static void close_sampler(Recorder *recorder)
{
    g_clear_pointer(&recorder->sampler, sampler_free);
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, disarm)
        instrument->disarm(instrument);
}

static void start_scribe(Recorder *recorder, Diagnostics *diagnostics)
{
    const RecorderOptions *options = recorder->options;
    g_autoptr(GArray) roots = subjects_processes(recorder->scope.subjects);
    ScribeOptions scribe = {
        .store = {.live = true, .force = options->force, .diagnostics = diagnostics},
        .runtimes = recorder->runtimes,
        .instruments = options->instruments,
        .command_lines = !options->no_command_lines,
        .recent = options->recent,
        .follow = options->follow ? follow_new(options->follow, roots) : NULL,
    };
    recorder->scribe = scribe_new(&recorder->live, &recorder->stored, recorder->writer, &scribe);
}

static bool open_all(Recorder *recorder, Diagnostics *diagnostics, GError **error)
{
    const RecorderOptions *options = recorder->options;
    if (options->jit)
        recorder->runtimes = jit_runtimes_enable(options->scope.command);
    SamplerOptions sampler = options->sampler;
    INSTRUMENTS_FOREACH(instrument, options->instruments, free)
        sampler.has_company |= !instrument->has_no_events;
    /* A screen, or a program that fills an instrument's ring, waits for the scribe. */
    if (options->recent || sampler.has_company)
        recorder->hurry_end_us = NEVER;
    INSTRUMENTS_FOREACH(instrument, options->instruments, prepare) {
        if (!instrument->prepare(instrument, &options->scope, &sampler, diagnostics, error))
            return false;
    }
    bool takes_stdout = options->recent || g_str_equal(options->output, "-");
    /* Opening a FIFO waits for its reader, so signals are taken over only after that. */
    if (!control_open(&recorder->control, options->control, error) ||
        !scope_init(&recorder->scope, &options->scope, takes_stdout, diagnostics, error) ||
        (!options->recent && !destination_open(&recorder->destination, options->output, error)) ||
        !scope_take_charge(&recorder->scope, error) ||
        !open_sampler(recorder, sampler, diagnostics, error))
        return false;
    INSTRUMENTS_FOREACH(instrument, options->instruments, start) {
        if (!instrument->start(instrument, &recorder->scope, &recorder->live, error))
            return false;
    }
    if (recorder->sampling)
        enable_instruments(recorder, true);
    preamble_fill_header(&recorder->stored, &recorder->live, options, &recorder->scope);
    if (options->recent)
        return true;
    recorder->writer = writer_new(&recorder->destination, &recorder->stored, error);
    return recorder->writer != NULL;
}

Recorder *recorder_start(const RecorderOptions *options, Diagnostics *diagnostics, GError **error)
{
    g_autoptr(Recorder) recorder = g_new(Recorder, 1);
    *recorder = (Recorder){.options = options,
                           .diagnostics = diagnostics,
                           .destination.fd = -1,
                           .end_us = NEVER,
                           .delay_end_us = NEVER};
    header_init(&recorder->live);
    header_init(&recorder->stored);
    host_describe(&recorder->stored);
    recorder->live.arch = recorder->stored.arch;
    recorder->live.run.version = recorder->stored.run.version = EXTENSION_VERSION;
    if (!open_all(recorder, diagnostics, error))
        return NULL;
    start_scribe(recorder, diagnostics);
    GByteArray *present = g_byte_array_new();
    preamble_describe_present(&recorder->scope, header_event(&recorder->live, 0), diagnostics,
                              present);
    scribe_send(recorder->scribe, present);

    if (options->delay_us > 0)
        recorder->delay_end_us = g_get_monotonic_time() + options->delay_us;
    else if (options->delay_us == 0 && !recorder->sampling)
        set_sampling(recorder, true, NULL);
    if (!destination_publish(&recorder->destination, error) ||
        !scope_release(&recorder->scope, error))
        return NULL;
    destination_confirm(&recorder->destination);
    return g_steal_pointer(&recorder);
}

void recorder_free(Recorder *recorder)
{
    close_sampler(recorder);
    g_clear_pointer(&recorder->scribe, scribe_free);
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, stop)
        instrument->stop(instrument);
    g_clear_pointer(&recorder->runtimes, jit_runtimes_free);
    g_clear_pointer(&recorder->writer, writer_free);
    destination_clear(&recorder->destination);
    control_clear(&recorder->control);
    scope_clear(&recorder->scope);
    header_clear(&recorder->live);
    header_clear(&recorder->stored);
    g_free(recorder);
}

/* False when told to stop. */
static bool obey(Recorder *recorder)
{
    for (; recorder->toggles_seen < recorder->scope.toggles; recorder->toggles_seen++)
        set_sampling(recorder, !recorder->sampling, NULL);
    return control_obey(&recorder->control, set_sampling, recorder, recorder->diagnostics);
}

static void wait_for_records(const Recorder *recorder, GArray *watched, int64_t wait_us)
{
    struct pollfd others[] = {{recorder->scope.signals.fd, POLLIN}, {recorder->control.fd, POLLIN}};
    g_array_set_size(watched, 0);
    g_array_append_vals(watched, others, G_N_ELEMENTS(others));
    sampler_watch(recorder->sampler, RING_SAMPLES, watched);
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, watch)
        instrument->watch(instrument, watched);
    guint urgent = watched->len;
    sampler_watch(recorder->sampler, RING_TRACKING, watched);
    int rest_ms = recorder->options->no_command_lines ? REST_MS : SHORT_REST_MS;
    int wait_ms = (int)((wait_us + 999) / 1000);
    struct pollfd *fds = &g_array_index(watched, struct pollfd, 0);
    if (!recorder->has_news)
        poll(fds, watched->len, wait_ms);
    else if (poll(fds, urgent, MIN(wait_ms, rest_ms)) == 0 && wait_ms > rest_ms)
        poll(fds, watched->len, wait_ms - rest_ms);
}

/* Instruments go first, so that none of their samples is taken in before the map that it lies in.
 */
static void begin_pass(const Recorder *recorder, bool is_last)
{
    GByteArray *round = recorder->round;
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, drain) {
        instrument->backlog = scribe_backlog(recorder->scribe);
        instrument->drain(instrument, is_last, round);
    }
    for (const char *notice; (notice = diagnostics_next_lasting(recorder->diagnostics));)
        extension_encode_notice(round, "%s", notice);
}

static void make_pass(Recorder *recorder)
{
    begin_pass(recorder, false);
    bool has_room = scribe_backlog(recorder->scribe) < LARGEST_BACKLOG;
    recorder->has_news = sampler_drain(recorder->sampler, has_room, recorder->round);
    int64_t now = g_get_monotonic_time();
    if (recorder->has_news)
        recorder->hurry_end_us = MAX(recorder->hurry_end_us, now + HURRY_US);
    if (now >= recorder->hurry_end_us && now - recorder->round_start_us < LONGEST_ROUND_US &&
        recorder->round->len < LARGEST_ROUND)
        return;
    scribe_send(recorder->scribe, recorder->round);
    recorder->round = scribe_begin_round(recorder->scribe);
    recorder->round_start_us = now;
}

/* While a command only computes, nothing but the end of the round calls for a pass. */
static bool is_calm(const Recorder *recorder, int64_t now)
{
    bool calm = recorder->scope.kind == SCOPE_OF_COMMAND && now >= recorder->hurry_end_us;
    INSTRUMENTS_FOREACH(instrument, recorder->options->instruments, drain)
        calm &= !instrument->is_busy;
    return calm;
}

static void drain_until_done(Recorder *recorder)
{
    g_autoptr(GArray) watched = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    int64_t next_tick = 0;
    while (!scope_is_over(&recorder->scope, 0) && !scribe_has_failed(recorder->scribe) &&
           !recorder->stopped && obey(recorder)) {
        int64_t now = g_get_monotonic_time();
        if (now >= recorder->delay_end_us)
            set_sampling(recorder, true, NULL);
        /* Their CPU time cannot be read once they have gone, so it is read at each tick. */
        if (now >= recorder->end_us ||
            (now >= next_tick && scope_tasks_have_gone(&recorder->scope)))
            return;
        if (now >= next_tick) {
            scope_check_cpus(&recorder->scope, recorder->diagnostics);
            if (recorder->options->recent && sampler_has_lost_maps(recorder->sampler))
                diagnostics_add_lasting(
                    recorder->diagnostics,
                    "records of processes and their maps were lost, so some code may "
                    "be unknown or misnamed; raise -m");
            next_tick = now + TICK_US;
        }
        int64_t due = MIN(recorder->delay_end_us, recorder->end_us);
        int64_t next_pass =
            is_calm(recorder, now) ? recorder->round_start_us + LONGEST_ROUND_US : next_tick;
        wait_for_records(recorder, watched, MAX(MIN(next_pass, due) - now, 0));
        make_pass(recorder);
    }
}

static bool finish_file(Recorder *recorder, GError **error)
{
    if (recorder->runtimes && recorder->scope.stop_signal)
        jit_runtimes_expect_exit(recorder->runtimes);
    /* A pipe's reader may have stalled, and then a further signal has to get the user out. */
    signals_set_fatal(recorder->destination.is_pipe);
    bool finished = scribe_finish(recorder->scribe, error);
    RunNotes *run = &recorder->stored.run;
    run->finished = true;
    run->elapsed_ns = recorder->accounts.elapsed_ns;
    run->lost_map_records = recorder->accounts.lost_map_records;
    run->dropped_samples = recorder->accounts.dropped_samples;
    run->counter_wait = recorder->accounts.counter_wait;
    takeover_describe(recorder->options->sampler.takeover, run);
    /* What the user chose to leave out must not be reported as missing. */
    if (!recorder->options->follow && !recorder->options->scope.cpus) {
        run->user_ns = recorder->accounts.user_ns;
        run->system_ns = recorder->accounts.system_ns;
    }
    finished = finished && writer_finish(recorder->writer, error);
    signals_set_fatal(false);
    destination_clear(&recorder->destination);
    if (finished && !recorder->options->no_cache) {
        g_autoptr(GPtrArray) objects = scribe_objects_hit(recorder->scribe);
        cache_keep_objects(&recorder->options->cache, objects, recorder->diagnostics);
    }
    return finished;
}

bool recorder_run(Recorder *recorder, GError **error)
{
    prompt_this_thread();
    recorder->round = scribe_begin_round(recorder->scribe);
    drain_until_done(recorder);
    set_sampling(recorder, false, NULL);
    begin_pass(recorder, true);
    sampler_stop(recorder->sampler, recorder->round, &recorder->accounts);
    scribe_send(recorder->scribe, g_steal_pointer(&recorder->round));
    recorder->accounts.counter_wait = sampler_longest_wait(recorder->sampler);
    close_sampler(recorder);
    return recorder->options->recent ? scribe_finish(recorder->scribe, error)
                                     : finish_file(recorder, error);
}

void recorder_stop(Recorder *recorder)
{
    recorder->stopped = true;
}

Scope *recorder_scope(Recorder *recorder)
{
    return &recorder->scope;
}

const Header *recorder_header(const Recorder *recorder)
{
    return &recorder->stored;
}

const Tally *recorder_tally(const Recorder *recorder)
{
    return scribe_tally(recorder->scribe);
}

uint64_t recorder_file_size(const Recorder *recorder)
{
    return writer_size(recorder->writer);
}

bool recorder_never_sampled(const Recorder *recorder)
{
    return recorder->sampling_since_us == 0;
}
