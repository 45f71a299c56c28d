#include "record/sampler.h"

#include "base/error.h"
#include "events/generic.h"
#include "events/limits.h"
#include "events/open.h"
#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "record/takeover.h"
#include "record/tap.h"
#include "record/timer.h"
#include "stream/host.h"

#include <sys/ioctl.h>

enum {
    SHORTEST_CLOCK_PERIOD_NS = 10000,
};

struct Sampler {
    const Scope *scope;
    const Header *header;
    SamplingRequest request;
    GPtrArray *specs;
    GArray *cpus; /* All that are online, since a map may be made on any. */
    Rings *rings;
    Takeover *takeover;
    GArray *taps; /* The tracker, and then the events. */
    Tap *refused; /* The last that failed to open. */
    Duplicates duplicates;
    bool leaves_samples;       /* The last drain did. */
    uint64_t lost[RING_KINDS]; /* As the rings have reported it. */
};

static Tap *tracker(const Sampler *sampler)
{
    return &g_array_index(sampler->taps, Tap, 0);
}

static Tap *tap_at(const Sampler *sampler, guint event)
{
    return &g_array_index(sampler->taps, Tap, event + 1);
}

/* Returns the descriptor, or -1. Without an error, there was nothing to open on that CPU. */
static int open_tap(Sampler *sampler, Tap *tap, EventSite site, guint cpu_index, GError **error)
{
    const EventSpec *spec = tap->spec;
    struct perf_event_attr attr = tap->attr;
    if (spec) {
        const EventEncoding *encoding = event_spec_encoding_on(spec, site.cpu);
        if (!encoding)
            return -1;
        attr.type = encoding->type;
        attr.config = encoding->config;
        attr.config1 = encoding->config1;
        attr.config2 = encoding->config2;
    }
    if (site.group_fd < 0) {
        attr.disabled = true;
        attr.enable_on_exec |= spec && sampler->request.enable_on_exec;
    }
    sampler->refused = tap;
    int fd =
        event_open(&attr, spec ? spec->name : "dummy", spec ? spec->filter : NULL, site, error);
    if (fd < 0)
        return -1;
    g_array_append_val(tap->fds, fd);
    takeover_offer(sampler->takeover, fd, &attr, site, spec);
    uint64_t id = 0;
    ioctl(fd, PERF_EVENT_IOC_ID, &id);
    g_array_append_val(tap->ids, id);
    uint32_t purpose = (uint32_t)(tap - tracker(sampler)) * sampler->cpus->len + cpu_index;
    if (spec)
        duplicates_add_id(&sampler->duplicates, id, purpose);
    return rings_attach(sampler->rings, fd, spec ? RING_SAMPLES : RING_TRACKING, cpu_index, error)
               ? fd
               : -1;
}

static bool open_on_cpu(Sampler *sampler, int32_t tid, bool sampled, guint cpu_index,
                        GError **error)
{
    EventSite site = event_site(tid, g_array_index(sampler->cpus, int, cpu_index));
    if (open_tap(sampler, tracker(sampler), site, cpu_index, error) < 0)
        return false;
    if (!sampled || !limits_has_cpu(sampler->scope->cpus, site.cpu))
        return true;
    for (guint i = 0; i < sampler->specs->len; i++) {
        Tap *tap = tap_at(sampler, i);
        if (tap->spec->group_size > 0 || tap->opens_alone) {
            site.group_fd = -1;
            site.cgroup_fd = scope_cgroup_fd(sampler->scope, i);
        }
        GError *failure = NULL;
        int fd = open_tap(sampler, tap, site, cpu_index, &failure);
        if (failure) {
            g_propagate_error(error, failure);
            return false;
        }
        if (site.group_fd < 0)
            site.group_fd = fd;
    }
    return true;
}

/* Any thread can map code, so all of a process's are tracked even when only some are sampled. */
static bool open_on_thread(void *data, const ScopeThread *thread, GError **error)
{
    Sampler *sampler = data;
    sampler->duplicates.possible |= thread->late;
    for (guint i = 0; i < sampler->cpus->len; i++) {
        if (!open_on_cpu(sampler, thread->tid, thread->chosen, i, error))
            return false;
    }
    return true;
}

static bool open_everywhere(Sampler *sampler, GError **error)
{
    tracker(sampler)->attr =
        sampling_tracker_attr(&sampler->request, tracker(sampler)->concessions);
    tracker(sampler)->attr.enable_on_exec = sampler->scope->kind == SCOPE_OF_COMMAND;
    for (guint i = 0; i < sampler->specs->len; i++) {
        Tap *tap = tap_at(sampler, i);
        tap->attr = sampling_attr(&sampler->request, sampler->specs, i, tap->concessions);
    }
    bool opened = sampler->scope->kind == SCOPE_OF_CPUS
                      ? open_on_thread(sampler, &(ScopeThread){-1, -1, .chosen = true}, error)
                      : scope_visit_threads(sampler->scope, open_on_thread, sampler, error);
    if (opened && tracker(sampler)->fds->len == 0)
        return error_set(error, "the process exited before it could be profiled");
    return opened;
}

static bool loosen_group(Sampler *sampler, const Tap *member)
{
    if (!member->spec || member->spec->group_size > 0 || !member->spec->weak_group ||
        member->opens_alone)
        return false;
    for (guint i = 0; i < sampler->specs->len; i++)
        tap_at(sampler, i)->opens_alone |= tap_at(sampler, i)->spec->weak_group;
    return true;
}

/* What the kernel refuses one event, it will refuse the others, and a group must agree in it. */
static bool concede(Sampler *sampler, int cause)
{
    Tap *refused = sampler->refused;
    if (!refused)
        return false;
    if (!concessions_extend(&refused->concessions, refused->spec, &refused->attr, cause))
        return loosen_group(sampler, refused);
    for (guint i = 0; i < sampler->specs->len; i++) {
        Tap *tap = tap_at(sampler, i);
        tap->concessions.kernel |= refused->concessions.kernel && !tap->spec->modes_given;
        tap->concessions.lost_counts |= refused->concessions.lost_counts;
        tap->concessions.cgroups |= refused->concessions.cgroups;
        tap->concessions.inherited_reads |= refused->concessions.inherited_reads;
    }
    return true;
}

static bool open_events(Sampler *sampler, GError **error)
{
    g_array_set_size(sampler->taps, 0);
    for (guint i = 0; i <= sampler->specs->len; i++) {
        Tap tap = tap_make(i ? event_spec_at(sampler->specs, i - 1) : NULL);
        g_array_append_val(sampler->taps, tap);
    }
    for (;;) {
        GError *failure = NULL;
        sampler->refused = NULL;
        if (open_everywhere(sampler, &failure))
            return true;
        for (guint i = 0; i < sampler->taps->len; i++)
            tap_close(&g_array_index(sampler->taps, Tap, i));
        takeover_withdraw(sampler->takeover);
        if (!concede(sampler, failure->code)) {
            g_propagate_error(error, failure);
            return false;
        }
        g_error_free(failure);
    }
}

static bool is_cycles(const EventSpec *spec)
{
    const EventEncoding *encoding = event_spec_encoding(spec, 0);
    return encoding->type == PERF_TYPE_HARDWARE &&
           (uint32_t)encoding->config == PERF_COUNT_HW_CPU_CYCLES;
}

/* It keeps its modes, its terms and its place in a group. */
static void turn_into_clock(EventSpec *spec)
{
    const char *modes = spec->attr.exclude_kernel ? ":u" : ":k";
    bool has_modes = spec->attr.exclude_kernel != spec->attr.exclude_user;
    g_free(spec->name);
    spec->name = g_strconcat("cpu-clock", has_modes ? modes : "", NULL);
    spec->attr.precise_ip = 0;
    spec->most_precise = false;
    EventEncoding clock = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
    g_array_set_size(spec->encodings, 0);
    g_array_append_val(spec->encodings, clock);
}

/* Branches come only with a hardware event, so there the clock is no substitute. */
static bool open_or_fall_back(Sampler *sampler, const SamplerOptions *options,
                              Diagnostics *diagnostics, GError **error)
{
    bool needs_hardware =
        sampler->request.branches || sampler->request.call_graph == CALL_GRAPH_BRANCHES;
    for (;;) {
        g_autoptr(GError) failure = NULL;
        if (open_events(sampler, &failure))
            return true;
        const Tap *refused = sampler->refused;
        if (needs_hardware || !refused || !refused->spec || !is_cycles(refused->spec)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (options->events && !options->has_default)
            diagnostics_add_lasting(diagnostics,
                                    "%s could not be sampled, so cpu-clock is used instead",
                                    refused->spec->name);
        turn_into_clock(g_ptr_array_index(sampler->specs, refused - tap_at(sampler, 0)));
    }
}

/* Such an event is a number that `stat` works out, and the kernel knows nothing of it. */
static bool check_events(const GPtrArray *specs, GError **error)
{
    for (guint i = 0; i < specs->len; i++) {
        const EventSpec *spec = event_spec_at(specs, i);
        if (event_is_timer(spec))
            return error_set(error, "timer works only in 'sonde record COMMAND'; use cpu-clock");
        if (event_spec_encoding(spec, 0)->type == GENERIC_TYPE_TIME)
            return error_set(error,
                             "%s cannot be sampled; count it with 'sonde stat', or record "
                             "cpu-clock",
                             spec->name);
    }
    return true;
}

static bool open_rings(Sampler *sampler, size_t asked_size, Diagnostics *diagnostics,
                       GError **error)
{
    SamplingRequest *request = &sampler->request;
    size_t wanted =
        asked_size ? asked_size : sampling_ring_size(request, sampler->specs, sampler->cpus->len);
    sampler->rings = rings_new(sampler->cpus, wanted, request->clock, error);
    if (!sampler->rings)
        return false;
    size_t size = rings_sample_size(sampler->rings);
    if (size < asked_size)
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

static void add_ids(Header *header, Event *event, const Tap *tap)
{
    for (guint i = 0; i < tap->ids->len; i++)
        header_add_event_id(header, event, g_array_index(tap->ids, uint64_t, i));
}

static void describe_events(const Sampler *sampler, Header *header, Diagnostics *diagnostics)
{
    for (guint i = 0; i < sampler->specs->len; i++) {
        const Tap *tap = tap_at(sampler, i);
        const struct perf_event_attr *attr = &tap->attr;
        Event *event = header_add_event(header, attr);
        g_autofree char *name = tap->concessions.kernel ? event_name_in_user_mode(tap->spec) : NULL;
        header_name_event(header, event, name ? name : tap->spec->name);
        event->group_size = tap->opens_alone ? 0 : tap->spec->group_size;
        add_ids(header, event, tap);

        sampling_explain(&sampler->request, tap->spec, tap->concessions, diagnostics);
        if (attr_is_cpu_clock(attr) && !attr->freq && attr->sample_period &&
            attr->sample_period < SHORTEST_CLOCK_PERIOD_NS)
            diagnostics_add(diagnostics,
                            "for cpu-clock, -c counts nanoseconds, and the kernel cannot "
                            "keep up with fewer than %d; raise it",
                            SHORTEST_CLOCK_PERIOD_NS);
        if (tap->concessions.kernel && event_fires_only_in_kernel(tap->spec))
            diagnostics_add(diagnostics,
                            "%s happens in the kernel, which this user may not sample, so "
                            "it will have no samples; record as root",
                            tap->spec->name);
    }
    /* Readers must be able to tell which event each record belongs to. */
    if (sampler->request.identify)
        add_ids(header, header_event(header, 0), tracker(sampler));
    header_set_tracing_data(header, event_specs_tracing_data(sampler->specs));
}

static void complete_request(SamplingRequest *request, const Scope *scope, const GPtrArray *specs)
{
    request->fastest = (uint64_t)limits_setting("perf_event_max_sample_rate", INT32_MAX);
    int64_t max_stack = limits_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    request->max_stack = (uint16_t)MIN(max_stack, UINT16_MAX);
    request->inherit = scope->inherit;
    request->system_wide = scope->kind == SCOPE_OF_CPUS;
    request->sample_cgroup |= request->system_wide || request->cgroup_given;
    request->identify =
        scope->kind == SCOPE_OF_TASKS || specs->len > 1 || event_spec_at(specs, 0)->reads_group;
}

/* sonde's own events are opened first and need the least privilege, so the cure for their refusal
 * may not be enough for the user's. */
static void refuse_by_first_event(const Sampler *sampler, GError **error)
{
    if (!error || !event_is_refusal((*error)->code) || (sampler->refused && sampler->refused->spec))
        return;
    const EventSpec *first = event_spec_at(sampler->specs, 0);
    struct perf_event_attr attr = sampling_attr(&sampler->request, sampler->specs, 0,
                                                (Concessions){.kernel = !first->modes_given});
    EventSite site = event_site(sampler->request.system_wide ? -1 : 0,
                                g_array_index(sampler->scope->cpus, int, 0));
    g_autoptr(GError) refusal = NULL;
    if (event_is_refusal(event_try(&attr, first->name, site, &refusal))) {
        g_clear_error(error);
        *error = g_steal_pointer(&refusal);
    }
}

Sampler *sampler_new(const SamplerOptions *options, const Scope *scope, Header *header,
                     Diagnostics *diagnostics, GError **error)
{
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){
        .scope = scope,
        .header = header,
        .request = options->request,
        .takeover = options->takeover,
        .specs = options->events && !options->by_timers ? g_ptr_array_ref(options->events)
                                                        : event_specs_new(),
        .cpus = limits_online_cpus(error),
        .taps = g_array_new(FALSE, FALSE, sizeof(Tap)),
    };
    g_array_set_clear_func(sampler->taps, (GDestroyNotify)tap_clear);
    if (options->by_timers && sampler->cpus) {
        timer_add_event(header, &sampler->request, scope->inherit);
        return sampler;
    }
    bool ready =
        sampler->cpus && (options->events ? check_events(sampler->specs, error)
                                          : event_specs_parse(sampler->specs, "cycles", error));
    if (ready)
        complete_request(&sampler->request, scope, sampler->specs);
    sampler->request.identify |= options->has_company;
    if (!ready || !open_rings(sampler, options->ring_size, diagnostics, error) ||
        !open_or_fall_back(sampler, options, diagnostics, error)) {
        if (ready)
            refuse_by_first_event(sampler, error);
        sampler_free(sampler);
        return NULL;
    }
    describe_events(sampler, header, diagnostics);
    if (scope->kind != SCOPE_OF_COMMAND)
        tap_enable(tracker(sampler), true);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    g_array_unref(sampler->taps);
    takeover_release(sampler->takeover);
    g_ptr_array_unref(sampler->specs);
    duplicates_clear(&sampler->duplicates);
    g_clear_pointer(&sampler->rings, rings_free);
    g_clear_pointer(&sampler->cpus, g_array_unref);
    g_free(sampler);
}

bool sampler_has_event(const Sampler *sampler, const char *name)
{
    for (guint i = 0; i < sampler->specs->len; i++) {
        if (g_str_equal(name, event_spec_at(sampler->specs, i)->name))
            return true;
    }
    return false;
}

/* Members go first, so that a group starts whole. */
void sampler_enable(Sampler *sampler, bool enabled, const char *name)
{
    for (guint i = sampler->specs->len; i-- > 0;) {
        const Tap *tap = tap_at(sampler, i);
        if (!name || g_str_equal(name, tap->spec->name))
            tap_enable(tap, enabled);
    }
}

void sampler_watch(const Sampler *sampler, RingKind kind, GArray *poll_fds)
{
    if (sampler->rings)
        rings_watch(sampler->rings, kind, poll_fds);
    if (kind == RING_SAMPLES && !sampler->leaves_samples)
        takeover_watch(sampler->takeover, poll_fds);
}

static void drain_rings(Sampler *sampler, RingKind kind, GByteArray *out)
{
    sampler->lost[kind] +=
        rings_drain(sampler->rings, kind, sampler->header, &sampler->duplicates, out);
}

/* Samples go first, so that no sample is taken in before the map that it lies in. */
bool sampler_drain(Sampler *sampler, bool with_samples, GByteArray *out)
{
    if (!sampler->rings)
        return false;
    sampler->leaves_samples = !with_samples;
    if (with_samples) {
        takeover_drain(sampler->takeover, TAKER_SAMPLER, &sampler->duplicates, out);
        drain_rings(sampler, RING_SAMPLES, out);
    }
    guint before = out->len;
    drain_rings(sampler, RING_TRACKING, out);
    return out->len > before;
}

bool sampler_has_lost_maps(const Sampler *sampler)
{
    return sampler->lost[RING_TRACKING] > 0;
}

CounterWait sampler_longest_wait(const Sampler *sampler)
{
    CounterWait longest = {0};
    for (guint i = 0; i < sampler->specs->len; i++) {
        double share = tap_share_without_counter(tap_at(sampler, i), sampler->scope, sampler->cpus);
        if (1000 * share > longest.thousandths)
            longest = (CounterWait){i, (uint32_t)(1000 * share)};
    }
    return longest;
}

void sampler_stop(Sampler *sampler, GByteArray *out, RunNotes *run)
{
    if (!sampler->rings)
        return;
    sampler_enable(sampler, false, NULL);
    tap_enable(tracker(sampler), false);
    sampler_drain(sampler, true, out);

    /* After a late tick of a fast clock, Linux 7.3 may skip the next few and count them as lost.
     * Larger rings would not save them, so they are counted apart. */
    uint64_t lost = 0;
    for (guint i = 0; i < sampler->specs->len; i++) {
        const Tap *tap = tap_at(sampler, i);
        if (rings_were_full(sampler->rings) || !attr_is_cpu_clock(&tap->attr))
            lost += tap_lost(tap);
        else
            run->dropped_samples += tap_lost(tap);
    }
    Record record = {
        .event = header_event(sampler->header, 0),
        .time = host_clock(sampler->request.clock),
        .lost = lost - MIN(lost, sampler->lost[RING_SAMPLES]),
    };
    if (record.lost)
        encode_lost(out, &record);
    run->lost_map_records = MAX(tap_lost(tracker(sampler)), sampler->lost[RING_TRACKING]);
}
