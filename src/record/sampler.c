#include "record/sampler.h"

#include "base/error.h"
#include "events/limits.h"
#include "events/open.h"
#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "record/subject.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* A busy process always has a newer thread, but those soon inherit their events. */
    MOST_ATTACH_PASSES = 5,
    SHORTEST_CLOCK_PERIOD_NS = 10000,
};

struct Sampler {
    const Header *header;
    GArray *cpus;
    Rings *rings;
    struct perf_event_attr attrs[RING_KINDS];
    GArray *fds[RING_KINDS];
    Duplicates duplicates;
    uint64_t lost[RING_KINDS]; /* As the rings have reported it. */
};

static int fd_at(const Sampler *sampler, RingKind kind, guint index)
{
    return g_array_index(sampler->fds[kind], int, index);
}

static void close_events(Sampler *sampler)
{
    for (RingKind kind = 0; kind < RING_KINDS; kind++) {
        for (guint i = 0; i < sampler->fds[kind]->len; i++)
            close(fd_at(sampler, kind, i));
        g_array_set_size(sampler->fds[kind], 0);
    }
}

static void control(const Sampler *sampler, RingKind kind, unsigned long request)
{
    for (guint i = 0; i < sampler->fds[kind]->len; i++)
        ioctl(fd_at(sampler, kind, i), request, 0);
}

/* A thread that exits meanwhile is no failure. */
static bool open_on_thread(Sampler *sampler, RingKind kind, int32_t tid, GError **error)
{
    for (guint i = 0; i < sampler->cpus->len; i++) {
        GError *failure = NULL;
        int fd =
            event_open(&sampler->attrs[kind], tid, g_array_index(sampler->cpus, int, i), &failure);
        if (fd < 0 && failure->code == ESRCH) {
            g_error_free(failure);
            return true;
        }
        if (fd < 0) {
            g_propagate_error(error, failure);
            return false;
        }
        g_array_append_val(sampler->fds[kind], fd);
        uint64_t id;
        if (kind == RING_SAMPLES && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
            duplicates_add_id(&sampler->duplicates, id, i);
        if (!rings_attach(sampler->rings, fd, kind, i, error))
            return false;
    }
    return true;
}

/* Any thread can map code, so all of a process's are tracked even when only some are sampled. */
static bool open_on_new_threads(Sampler *sampler, const GArray *subjects, int32_t pid,
                                NumberTable *seen, GError **error)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        int32_t tid = g_array_index(threads, int32_t, i);
        bool is_new;
        number_table_insert(seen, (uint64_t)tid, &is_new);
        if (is_new && !open_on_thread(sampler, RING_TRACKING, tid, error))
            return false;
        if (is_new && subjects_include_thread(subjects, pid, tid) &&
            !open_on_thread(sampler, RING_SAMPLES, tid, error))
            return false;
    }
    return true;
}

static bool open_on_subjects(Sampler *sampler, const GArray *subjects, GError **error)
{
    g_autoptr(GArray) processes = subjects_processes(subjects);
    for (guint i = 0; i < processes->len; i++) {
        g_auto(NumberTable) seen = {0};
        for (int pass = 0; pass < MOST_ATTACH_PASSES; pass++) {
            uint32_t known = seen.count;
            if (!open_on_new_threads(sampler, subjects, g_array_index(processes, int32_t, i), &seen,
                                     error))
                return false;
            if (seen.count == known)
                break;
            sampler->duplicates.possible |= pass > 0;
        }
    }
    return sampler->fds[RING_SAMPLES]->len > 0 ||
           error_set(error, "the process exited before it could be profiled");
}

static bool open_events(Sampler *sampler, const SamplerOptions *options, const GArray *subjects,
                        GError **error)
{
    Allowance allowance = {.cycles = true, .kernel = true, .lost_counts = true, .build_ids = true};
    for (;;) {
        sampler->attrs[RING_SAMPLES] = sampling_attr(&options->request, allowance);
        sampler->attrs[RING_TRACKING] = sampling_tracker_attr(&options->request, allowance);
        sampler->attrs[RING_TRACKING].enable_on_exec = options->awaits_exec;
        GError *failure = NULL;
        if (open_on_subjects(sampler, subjects, &failure))
            return true;
        close_events(sampler);
        if (!allowance_reduce(&allowance, failure->code)) {
            g_propagate_error(error, failure);
            return false;
        }
        g_error_free(failure);
    }
}

static void fit_to_kernel(SamplingRequest *request, Diagnostics *diagnostics)
{
    uint64_t fastest = (uint64_t)limits_setting("perf_event_max_sample_rate", INT32_MAX);
    if (!request->period && request->frequency > fastest && request->frequency != UINT64_MAX)
        diagnostics_add(diagnostics,
                        "sampling at %" G_GUINT64_FORMAT " Hz, the most that "
                        "kernel.perf_event_max_sample_rate allows; raise that to go faster",
                        fastest);
    request->frequency = MIN(request->frequency, fastest);
    int64_t max_stack = limits_setting("perf_event_max_stack", 0);
    request->max_stack = (uint16_t)MIN(max_stack, UINT16_MAX);
}

static bool open_rings(Sampler *sampler, SamplerOptions *options, Diagnostics *diagnostics,
                       GError **error)
{
    SamplingRequest *request = &options->request;
    size_t wanted =
        options->ring_size ? options->ring_size : sampling_ring_size(request, sampler->cpus->len);
    sampler->rings = rings_new(sampler->cpus, wanted, request->clock, error);
    if (!sampler->rings)
        return false;
    size_t size = rings_sample_size(sampler->rings);
    if (size < options->ring_size)
        diagnostics_add(diagnostics,
                        "the rings were shrunk to %zu KiB to fit the limit on locked memory; raise "
                        "ulimit -l or kernel.perf_event_mlock_kb",
                        size / 1024);
    uint32_t copy_size = sampling_stack_copy_size(request->stack_copy_size, size);
    if (request->call_graph == CALL_GRAPH_DWARF && copy_size < request->stack_copy_size)
        diagnostics_add(diagnostics,
                        "stack copies were cut to %u bytes to fit the rings; raise -m or ulimit -l",
                        copy_size);
    request->stack_copy_size = copy_size;
    return true;
}

static void add_event(const Sampler *sampler, Header *header)
{
    Event *event = header_add_event(header, &sampler->attrs[RING_SAMPLES]);
    for (guint i = 0; i < sampler->fds[RING_SAMPLES]->len; i++) {
        uint64_t id;
        if (ioctl(fd_at(sampler, RING_SAMPLES, i), PERF_EVENT_IOC_ID, &id) == 0)
            header_add_event_id(header, event, id);
    }
}

Sampler *sampler_new(const SamplerOptions *options, const GArray *subjects, Header *header,
                     Diagnostics *diagnostics, GError **error)
{
    Sampler *sampler = g_new0(Sampler, 1);
    sampler->header = header;
    for (RingKind kind = 0; kind < RING_KINDS; kind++)
        sampler->fds[kind] = g_array_new(FALSE, FALSE, sizeof(int));
    SamplerOptions fitted = *options;
    fit_to_kernel(&fitted.request, diagnostics);
    sampler->cpus = limits_online_cpus(error);
    if (!sampler->cpus || !open_rings(sampler, &fitted, diagnostics, error) ||
        !open_events(sampler, &fitted, subjects, error)) {
        sampler_free(sampler);
        return NULL;
    }
    const struct perf_event_attr *attr = &sampler->attrs[RING_SAMPLES];
    if (attr_is_cpu_clock(attr) && !attr->freq && attr->sample_period < SHORTEST_CLOCK_PERIOD_NS)
        diagnostics_add(diagnostics,
                        "for cpu-clock, -c counts nanoseconds, and the kernel cannot keep up with "
                        "fewer than %d; raise it",
                        SHORTEST_CLOCK_PERIOD_NS);
    add_event(sampler, header);
    if (!options->awaits_exec)
        control(sampler, RING_TRACKING, PERF_EVENT_IOC_ENABLE);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    close_events(sampler);
    for (RingKind kind = 0; kind < RING_KINDS; kind++)
        g_array_unref(sampler->fds[kind]);
    duplicates_clear(&sampler->duplicates);
    g_clear_pointer(&sampler->rings, rings_free);
    g_clear_pointer(&sampler->cpus, g_array_unref);
    g_free(sampler);
}

void sampler_start(Sampler *sampler)
{
    control(sampler, RING_SAMPLES, PERF_EVENT_IOC_ENABLE);
}

void sampler_watch(const Sampler *sampler, RingKind kind, GArray *poll_fds)
{
    rings_watch(sampler->rings, kind, poll_fds);
}

/* Samples go first, so that no sample is taken in before the map that it lies in. */
void sampler_drain(Sampler *sampler, bool with_samples, GByteArray *out)
{
    for (RingKind kind = with_samples ? RING_SAMPLES : RING_TRACKING; kind < RING_KINDS; kind++)
        sampler->lost[kind] +=
            rings_drain(sampler->rings, kind, sampler->header, &sampler->duplicates, out);
}

/* A ring reports a loss only with its next record, so the last one has to be asked for. */
static uint64_t count_all_lost(const Sampler *sampler, RingKind kind)
{
    uint64_t total = 0;
    for (guint i = 0; i < sampler->fds[kind]->len; i++) {
        struct {
            uint64_t count;
            uint64_t lost;
        } values;
        if (read(fd_at(sampler, kind, i), &values, sizeof values) == sizeof values)
            total += values.lost;
    }
    return MAX(total, sampler->lost[kind]);
}

uint64_t sampler_stop(Sampler *sampler, GByteArray *out)
{
    control(sampler, RING_SAMPLES, PERF_EVENT_IOC_DISABLE);
    control(sampler, RING_TRACKING, PERF_EVENT_IOC_DISABLE);
    sampler_drain(sampler, true, out);

    const Event *event = header_event(sampler->header, 0);
    struct timespec now;
    clock_gettime(event->attr.clockid, &now);
    Record record = {
        .event = event,
        .time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
        .lost = count_all_lost(sampler, RING_SAMPLES) - sampler->lost[RING_SAMPLES],
    };
    if (record.lost)
        encode_lost(out, &record);
    return count_all_lost(sampler, RING_TRACKING);
}
