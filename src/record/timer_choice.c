/* When timers take the place of perf events, and at what rate. */
#include "core/nanoseconds.h"
#include "events/open.h"
#include "perfdata/attr.h"
#include "record/preload.h"
#include "record/timer.h"

static bool names_timer(const GPtrArray *specs)
{
    for (guint i = 0; specs && i < specs->len; i++) {
        if (event_is_timer(event_spec_at(specs, i)))
            return true;
    }
    return false;
}

/* Why the kernel refuses even the most modest event, with the cure. NULL if it does not. */
static char *find_refusal(void)
{
    struct perf_event_attr attr = event_modest_attr();
    g_autoptr(GError) failure = NULL;
    int cause = event_try(&attr, "cpu-clock", event_site(0, -1), &failure);
    return event_is_refusal(cause) ? g_strdup(failure->message) : NULL;
}

/* The first thing asked for that timers cannot give, or NULL. */
static const char *find_obstacle(const RecorderOptions *options, bool off_cpu)
{
    const ScopeOptions *scope = &options->scope;
    const SamplingRequest *request = &options->sampler.request;
    const struct {
        bool is_asked;
        const char *name;
    } needs[] = {
        {scope->pids || scope->tids || scope->user, "attaching to what already runs"},
        {scope->all_cpus || scope->cpus || scope->cgroups || !scope->command,
         "recording CPUs or cgroups"},
        {off_cpu, "--off-cpu"},
        {request->sample_cpu, "--sample-cpu"},
        {request->cgroup_given, "--all-cgroups"},
        {request->sample_address, "--data"},
        {request->switch_events, "--switch-events"},
        {request->branches || request->call_graph == CALL_GRAPH_BRANCHES, "recording branches"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
        if (needs[i].is_asked)
            return needs[i].name;
    }
    return NULL;
}

static bool take_event(RecorderOptions *options, bool off_cpu, GError **error)
{
    const EventSpec *spec = event_spec_at(options->sampler.events, 0);
    if (options->sampler.events->len > 1)
        return error_set(error, "timer cannot be recorded beside other events; use cpu-clock");
    if (spec->modes_given)
        return error_set(error, "timer cannot tell user time from the kernel's; leave out the "
                                "modifier, or use cpu-clock");
    const char *obstacle = find_obstacle(options, off_cpu);
    if (obstacle)
        return error_set(error, "%s needs perf events; leave out -e timer", obstacle);
    SamplingRequest *request = &options->sampler.request;
    if (spec->terms.period || spec->terms.frequency) {
        request->period = spec->terms.period;
        request->frequency = spec->terms.frequency;
    }
    if (spec->terms.has_call_graph)
        request->call_graph = spec->terms.call_graph;
    options->sampler.by_timers = true;
    return true;
}

/* What else needs perf events is left to the sampler, whose refusal names the setting for it. */
static bool fall_back(RecorderOptions *options, bool off_cpu, Diagnostics *diagnostics,
                      GError **error)
{
    g_autofree char *refusal = find_obstacle(options, false) ? NULL : find_refusal();
    if (!refusal)
        return true;
    if (off_cpu)
        return error_set(error, "--off-cpu needs perf events, but %s", refusal);
    g_autoptr(GError) failure = NULL;
    if (!preload_check(options->scope.command[0], "a CPU timer", false, &failure))
        return error_set(error, "%s. Perf events need no library, but %s", failure->message,
                         refusal);
    diagnostics_add_lasting(diagnostics,
                            "sampled by CPU timers, which are coarser than perf events and show no "
                            "kernel stacks, since %s",
                            refusal);
    options->sampler.by_timers = true;
    return true;
}

/* The coarse clock moves at the scheduler's tick, which is also when timers are looked at. */
static uint64_t settle_period(SamplingRequest *request)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    uint64_t tick_ns = (uint64_t)MAX(tick.tv_nsec, 1);
    uint64_t period = request->period ? request->period : NS_PER_SECOND / request->frequency;
    if (period > tick_ns)
        return period;
    request->period = 0;
    request->frequency = (NS_PER_SECOND + tick_ns / 2) / tick_ns;
    /* So that it is due at every tick, even after a short turn on the CPU. */
    return tick_ns / 100 + 1;
}

bool timer_choose(RecorderOptions *options, bool off_cpu, GPtrArray *instruments,
                  Diagnostics *diagnostics, GError **error)
{
    if (names_timer(options->sampler.events) && !take_event(options, off_cpu, error))
        return false;
    if (!options->sampler.events && !fall_back(options, off_cpu, diagnostics, error))
        return false;
    if (options->sampler.by_timers)
        collection_add(instruments, timer_listener_new(settle_period(&options->sampler.request),
                                                       !options->no_command_lines));
    return true;
}

void timer_add_event(Header *live, const SamplingRequest *request, bool inherit)
{
    bool has_stacks = request->call_graph != CALL_GRAPH_NONE;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .config1 = ATTR_TIMER_MARK,
        .freq = !request->period,
        .sample_period = request->period ? request->period : request->frequency,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       (has_stacks ? PERF_SAMPLE_CALLCHAIN : 0),
        .inherit = inherit,
        .exclude_kernel = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = request->clock,
        .sample_max_stack = has_stacks ? UINT16_MAX : 0,
    };
    Event *event = header_add_event(live, &attr);
    header_name_event(live, event, "cpu-clock");
    header_add_event_id(live, event, 1);
}
