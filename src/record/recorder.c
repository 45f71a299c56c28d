#include "record/recorder.h"

#include "core/cpu.h"
#include "events/limits.h"
#include "perfdata/extension.h"
#include "record/scribe.h"
#include "record/signals.h"
#include "record/subject.h"
#include "record/workload.h"
#include "stream/host.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TICK_US = 50 * 1000,
    /* Maps and tasks come in bursts, so after a round they wake the recorder no sooner. */
    REST_MS = 5,
    /* Beyond this, samples are left to the rings, which count what they drop. */
    LARGEST_BACKLOG = 256 * 1024 * 1024,
    /* A program that takes longer to obey a signal is said to be running on. */
    SIGNAL_GRACE_MS = 500,
    EXIT_SIGNAL_BASE = 128,
};

struct Recorder {
    const RecorderOptions *options;
    Diagnostics *diagnostics;
    bool attaches; /* The subjects were already running. */
    GArray *subjects;
    Workload workload;
    JitRuntimes *runtimes; /* NULL without --jit. */
    Signals signals;
    int stop_signal; /* The last that asked sonde to stop, or 0. */

    Header live;
    Header stored;
    Sampler *sampler;
    Destination destination;
    Writer *writer;
    Scribe *scribe;

    int64_t start_us; /* When sampling began, or is to. */
    bool sampling;
};

static bool find_subjects(Recorder *recorder, GError **error)
{
    const RecorderOptions *options = recorder->options;
    for (guint i = 0; options->pids && i < options->pids->len; i++) {
        if (!subjects_add_process(recorder->subjects, g_array_index(options->pids, int32_t, i),
                                  error))
            return false;
    }
    for (guint i = 0; options->tids && i < options->tids->len; i++) {
        if (!subjects_add_thread(recorder->subjects, g_array_index(options->tids, int32_t, i),
                                 error))
            return false;
    }
    recorder->attaches = recorder->subjects->len > 0;
    if (options->jit)
        recorder->runtimes = jit_runtimes_enable(options->command);
    if (options->command && !workload_prepare(&recorder->workload, options->command,
                                              g_str_equal(options->output, "-"), error))
        return false;
    return recorder->attaches ||
           subjects_add_process(recorder->subjects, recorder->workload.pid, error);
}

static bool open_sampler(Recorder *recorder, Diagnostics *diagnostics, GError **error)
{
    SamplerOptions options = recorder->options->sampler;
    SamplingRequest *request = &options.request;
    options.awaits_exec = !recorder->attaches;
    request->identify = recorder->attaches;
    request->enable_on_exec = options.awaits_exec && recorder->options->delay_us == 0;
    recorder->sampling = request->enable_on_exec;

    const Cpu *cpu = cpu_find(recorder->stored.arch);
    if (cpu) {
        request->registers = cpu->sample_registers;
    } else if (request->call_graph == CALL_GRAPH_DWARF) {
        request->call_graph = CALL_GRAPH_FRAME_POINTER;
        diagnostics_add(diagnostics,
                        "sonde cannot unwind %s code, so stacks come from frame "
                        "pointers; build with -fno-omit-frame-pointer",
                        recorder->stored.arch);
    }
    recorder->stored.run.call_graph = request->call_graph;
    limits_raise_descriptors();
    recorder->sampler =
        sampler_new(&options, recorder->subjects, &recorder->live, diagnostics, error);
    return recorder->sampler != NULL;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void describe_run(Recorder *recorder)
{
    const RecorderOptions *options = recorder->options;
    Header *header = &recorder->stored;
    const Event *sampled = header_event(&recorder->live, 0);
    struct perf_event_attr attr = sampling_stored_attr(&sampled->attr);
    Event *event = header_add_event(header, &attr);
    for (guint i = 0; i < sampled->ids->len; i++)
        header_add_event_id(header, event, g_array_index(sampled->ids, uint64_t, i));

    for (char **word = options->invocation; *word; word++)
        g_ptr_array_add(header->command_line, *word);
    header->compression_level = options->compression_level;
    header->clock =
        (ClockReference){attr.clockid, read_clock(CLOCK_REALTIME), read_clock(attr.clockid)};
    g_autofree char *target = recorder->attaches ? subjects_describe(recorder->subjects)
                                                 : g_strjoinv(" ", options->command);
    header->run.target = arena_string(&header->arena, target);
    header->run.stack_copy_size = sampled->attr.sample_stack_user;
}

/* Tracking is on by now, so whatever changes after this is reported by the kernel. */
static void describe_what_runs(Recorder *recorder)
{
    const Event *event = header_event(&recorder->live, 0);
    GByteArray *round = g_byte_array_new();
    if (!event->attr.exclude_kernel)
        host_describe_kernel(event, round);
    g_autoptr(GArray) processes = subjects_processes(recorder->subjects);
    for (guint i = 0; recorder->attaches && i < processes->len; i++)
        procfs_describe_process(g_array_index(processes, int32_t, i), event, round);
    scribe_send(recorder->scribe, round);
}

static void start_sampling_when_due(Recorder *recorder, int64_t now)
{
    if (recorder->sampling || now < recorder->start_us)
        return;
    subjects_restart_clocks(recorder->subjects);
    sampler_start(recorder->sampler);
    recorder->sampling = true;
}

Recorder *recorder_start(const RecorderOptions *options, Diagnostics *diagnostics, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(Recorder, 1);
    recorder->options = options;
    recorder->diagnostics = diagnostics;
    recorder->subjects = g_array_new(FALSE, FALSE, sizeof(Subject));
    recorder->signals.fd = recorder->destination.fd = -1;
    header_init(&recorder->live);
    header_init(&recorder->stored);
    host_describe(&recorder->stored);
    recorder->live.arch = recorder->stored.arch;
    recorder->live.run.version = recorder->stored.run.version = EXTENSION_VERSION;

    /* Opening a FIFO waits for its reader, so signals are taken over only after that. */
    if (!find_subjects(recorder, error) ||
        !destination_open(&recorder->destination, options->output, error) ||
        !signals_open(&recorder->signals, !recorder->attaches, error) ||
        !open_sampler(recorder, diagnostics, error))
        return NULL;
    describe_run(recorder);
    if (recorder->attaches && options->sampler.request.inherit)
        subjects_note_children(recorder->subjects, diagnostics);
    recorder->writer = writer_new(&recorder->destination, &recorder->stored, error);
    if (!recorder->writer)
        return NULL;
    ObjectStoreOptions store = {.live = true, .force = options->force, .diagnostics = diagnostics};
    recorder->scribe = scribe_new(&recorder->live, &recorder->stored, recorder->writer, &store,
                                  recorder->runtimes);
    describe_what_runs(recorder);

    int64_t now = g_get_monotonic_time();
    recorder->start_us = now + options->delay_us;
    start_sampling_when_due(recorder, now);
    if (!destination_publish(&recorder->destination, error) ||
        (options->command && !workload_release(&recorder->workload, error)))
        return NULL;
    destination_confirm(&recorder->destination);
    return g_steal_pointer(&recorder);
}

void recorder_free(Recorder *recorder)
{
    g_clear_pointer(&recorder->sampler, sampler_free);
    g_clear_pointer(&recorder->scribe, scribe_free);
    g_clear_pointer(&recorder->runtimes, jit_runtimes_free);
    g_clear_pointer(&recorder->writer, writer_free);
    destination_clear(&recorder->destination);
    signals_close(&recorder->signals);
    workload_clear(&recorder->workload);
    header_clear(&recorder->live);
    header_clear(&recorder->stored);
    g_array_unref(recorder->subjects);
    g_free(recorder);
}

static int64_t end_time(const Recorder *recorder)
{
    int64_t duration = recorder->options->duration_us;
    return duration && recorder->sampling ? recorder->start_us + duration : INT64_MAX;
}

/* The program gets the signal as it would have without sonde. */
static bool take_signal(Recorder *recorder, int timeout_ms)
{
    int number = signals_take(&recorder->signals, timeout_ms);
    if (!number)
        return false;
    recorder->stop_signal = number;
    Workload *workload = &recorder->workload;
    if (!recorder->attaches && !workload_has_exited(workload) &&
        !signals_reached(&recorder->signals, number, workload->pid))
        kill(workload->pid, number);
    return true;
}

static bool should_stop(Recorder *recorder)
{
    return take_signal(recorder, 0) || workload_has_exited(&recorder->workload) ||
           scribe_has_failed(recorder->scribe);
}

static void drain_until_done(Recorder *recorder)
{
    g_autoptr(GArray) watched = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    struct pollfd signals = {.fd = recorder->signals.fd, .events = POLLIN};
    g_array_append_val(watched, signals);
    sampler_watch(recorder->sampler, RING_SAMPLES, watched);
    guint urgent = watched->len;
    sampler_watch(recorder->sampler, RING_TRACKING, watched);

    int64_t next_tick = 0;
    while (!should_stop(recorder)) {
        int64_t now = g_get_monotonic_time();
        start_sampling_when_due(recorder, now);
        if (now >= end_time(recorder))
            return;
        if (now >= next_tick) {
            /* Their CPU time cannot be read once they have gone. */
            if (recorder->attaches && !subjects_refresh(recorder->subjects))
                return;
            next_tick = now + TICK_US;
        }
        int64_t due = MIN(next_tick, recorder->sampling ? end_time(recorder) : recorder->start_us);
        int wait_ms = (int)((due - now + 999) / 1000);
        struct pollfd *fds = &g_array_index(watched, struct pollfd, 0);
        if (poll(fds, urgent, MIN(wait_ms, REST_MS)) == 0 && wait_ms > REST_MS)
            poll(fds, watched->len, wait_ms - REST_MS);

        GByteArray *round = g_byte_array_new();
        sampler_drain(recorder->sampler, scribe_backlog(recorder->scribe) < LARGEST_BACKLOG, round);
        scribe_send(recorder->scribe, round);
    }
}

static RunNotes close_accounts(Recorder *recorder)
{
    if (!recorder->sampling)
        return (RunNotes){0};
    if (recorder->workload.exited && !recorder->attaches)
        g_array_index(recorder->subjects, Subject, 0).latest = recorder->workload.time;
    else
        subjects_refresh_with_descendants(recorder->subjects);
    CpuTime time = subjects_cpu_time(recorder->subjects);
    return (RunNotes){
        .elapsed_ns = (uint64_t)(g_get_monotonic_time() - recorder->start_us) * 1000,
        .user_ns = time.user_ns,
        .system_ns = time.system_ns,
    };
}

bool recorder_run(Recorder *recorder, GError **error)
{
    drain_until_done(recorder);
    RunNotes accounts = close_accounts(recorder);
    GByteArray *round = g_byte_array_new();
    uint64_t lost_map_records = sampler_stop(recorder->sampler, round);
    scribe_send(recorder->scribe, round);
    g_clear_pointer(&recorder->sampler, sampler_free);

    /* A pipe's reader may have stalled, and then a further signal has to get the user out. */
    signals_set_fatal(recorder->destination.is_pipe);
    bool finished = scribe_finish(recorder->scribe, error);
    RunNotes *run = &recorder->stored.run;
    run->finished = true;
    run->elapsed_ns = accounts.elapsed_ns;
    run->user_ns = accounts.user_ns;
    run->system_ns = accounts.system_ns;
    run->lost_map_records = lost_map_records;
    finished = finished && writer_finish(recorder->writer, error);
    signals_set_fatal(false);
    destination_clear(&recorder->destination);
    if (finished && !recorder->options->no_cache) {
        g_autoptr(GPtrArray) objects = scribe_objects_hit(recorder->scribe);
        cache_keep_objects(&recorder->options->cache, objects, recorder->diagnostics);
    }
    return finished;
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

int32_t recorder_running_command(Recorder *recorder)
{
    Workload *workload = &recorder->workload;
    if (recorder->attaches || workload_has_exited(workload))
        return 0;
    if (recorder->stop_signal)
        take_signal(recorder, SIGNAL_GRACE_MS);
    return workload_has_exited(workload) ? 0 : workload->pid;
}

Outcome recorder_await_command(Recorder *recorder)
{
    Workload *workload = &recorder->workload;
    if (!workload->pid)
        return (Outcome){0};
    /* A command that only timed the recording has no more to do, and its status means nothing. */
    if (recorder->attaches && (recorder->stop_signal || !workload_has_exited(workload))) {
        if (!workload_has_exited(workload))
            kill(workload->pid, SIGTERM);
        return (Outcome){0};
    }
    while (!workload_has_exited(workload))
        take_signal(recorder, -1);
    if (WIFEXITED(workload->status))
        return (Outcome){.status = WEXITSTATUS(workload->status)};
    take_signal(recorder, 0);
    int fatal = WTERMSIG(workload->status);
    return (Outcome){EXIT_SIGNAL_BASE + fatal, fatal == recorder->stop_signal ? fatal : 0};
}
