#include "events/sampling.h"

#include "perfdata/attr.h"

#include <errno.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum {
    /* 32 KB of frames, and room for the entry point's and for a large leaf. */
    MODEST_STACK_COPY = 36 * 1024,
    SAMPLE_SIZE_WITHOUT_COPY = 512,
    PAUSES_PER_SECOND = 10,
    /* A guess at the rate of an event with a period. */
    PERIODIC_FREQUENCY = 5000,
    HIGHEST_PRECISION = 3,
};

bool concessions_extend(Concessions *concessions, const EventSpec *spec,
                        const struct perf_event_attr *attr, int cause)
{
    bool refused = cause == EACCES || cause == EPERM;
    bool unknown = cause == EINVAL;
    if (refused && !attr->exclude_kernel && spec && !spec->modes_given)
        concessions->kernel = true;
    else if (!refused && attr->precise_ip && spec && spec->most_precise)
        concessions->precision++;
    else if (unknown && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ))
        concessions->inherited_reads = true;
    else if (unknown && (attr->read_format & PERF_FORMAT_LOST))
        concessions->lost_counts = true;
    else if (unknown && attr->build_id)
        concessions->build_ids = true;
    else if (unknown && (attr->cgroup || (attr->sample_type & PERF_SAMPLE_CGROUP)))
        concessions->cgroups = true;
    else
        return false;
    return true;
}

static struct perf_event_attr with_shared_fields(struct perf_event_attr attr,
                                                 const SamplingRequest *request,
                                                 Concessions concessions)
{
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (request->sample_cpu || request->system_wide)
        attr.sample_type |= PERF_SAMPLE_CPU;
    if (request->identify)
        attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    attr.read_format = SAMPLING_READ_TIMES | (concessions.lost_counts ? 0 : PERF_FORMAT_LOST);
    attr.sample_id_all = true;
    attr.use_clockid = true;
    attr.clockid = request->clock;
    return attr;
}

/* The kernel cannot read user memory from within its function tracer. */
static bool traces_functions(const EventSpec *spec)
{
    return g_strcmp0(spec->tracepoint, "ftrace:function") == 0;
}

static bool fires_each_time(const EventSpec *spec)
{
    uint32_t type = event_spec_encoding(spec, 0)->type;
    return type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT;
}

/* The period, or 0 with the frequency set. */
static uint64_t choose_rate(const SamplingRequest *request, const EventSpec *spec,
                            uint64_t *frequency)
{
    bool has_own = spec->terms.period || spec->terms.frequency;
    uint64_t period = has_own ? spec->terms.period : request->period;
    *frequency = has_own ? spec->terms.frequency : request->frequency;
    /* A rate for the whole command line is not meant to thin out tracepoints. */
    if (!period && !has_own && fires_each_time(spec))
        return 1;
    *frequency = MIN(*frequency ? *frequency : SAMPLING_DEFAULT_FREQUENCY, request->fastest);
    return period;
}

static CallGraphMode wanted_call_graph(const SamplingRequest *request, const EventSpec *spec)
{
    return spec->terms.has_call_graph ? spec->terms.call_graph : request->call_graph;
}

static CallGraphMode possible_call_graph(const SamplingRequest *request, const EventSpec *spec)
{
    CallGraphMode mode = wanted_call_graph(request, spec);
    bool can_unwind = request->registers && !traces_functions(spec);
    return mode == CALL_GRAPH_DWARF && !can_unwind ? CALL_GRAPH_FRAME_POINTER : mode;
}

static void add_call_graph(struct perf_event_attr *attr, const SamplingRequest *request,
                           const EventSpec *spec)
{
    CallGraphMode mode = possible_call_graph(request, spec);
    if (mode == CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->exclude_callchain_user = mode != CALL_GRAPH_FRAME_POINTER || traces_functions(spec);
    if (spec->terms.max_stack)
        attr->sample_max_stack = MIN(spec->terms.max_stack, request->max_stack);
    else if (mode == CALL_GRAPH_FRAME_POINTER)
        attr->sample_max_stack = request->max_stack;

    if (mode == CALL_GRAPH_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = request->registers;
        uint32_t size =
            spec->terms.stack_copy_size ? spec->terms.stack_copy_size : request->stack_copy_size;
        attr->sample_stack_user = MIN((size + 7) / 8 * 8, LARGEST_STACK_COPY);
    } else if (mode == CALL_GRAPH_BRANCHES) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
    }
}

static void add_sampling(struct perf_event_attr *attr, const SamplingRequest *request,
                         const EventSpec *spec)
{
    uint64_t frequency;
    uint64_t period = choose_rate(request, spec, &frequency);
    attr->freq = period == 0;
    attr->sample_period = period ? period : frequency;
    /* Asked for the period, a software event samples every occurrence whatever its period is. */
    bool thins_out = period > 1 && attr->type != PERF_TYPE_HARDWARE && !attr_is_cpu_clock(attr);
    attr->sample_type |= thins_out ? 0 : PERF_SAMPLE_PERIOD;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    if (request->sample_address)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (attr->type == PERF_TYPE_BREAKPOINT)
        attr->sample_type |= PERF_SAMPLE_ADDR;
    if (request->branches) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = request->branches;
    }
    add_call_graph(attr, request, spec);
}

struct perf_event_attr sampling_attr(const SamplingRequest *request, const GPtrArray *specs,
                                     guint index, Concessions concessions)
{
    const EventSpec *spec = event_spec_at(specs, index);
    const EventSpec *leader = spec;
    for (guint i = index; leader->group_size == 0; i--)
        leader = event_spec_at(specs, i - 1);

    struct perf_event_attr attr = with_shared_fields(
        event_spec_attr(spec, event_spec_encoding(spec, 0)), request, concessions);
    attr.sample_type |= PERF_SAMPLE_IP;
    attr.inherit = request->inherit && !leader->terms.no_inherit && !concessions.inherited_reads;
    attr.disabled = spec == leader;
    attr.enable_on_exec = attr.disabled && request->enable_on_exec;
    attr.context_switch = index == 0 && request->switch_events;
    if (concessions.kernel)
        attr.exclude_kernel = attr.exclude_hv = true;
    if (spec->most_precise)
        attr.precise_ip = HIGHEST_PRECISION - concessions.precision;
    if (leader->reads_group) {
        attr.sample_type |= PERF_SAMPLE_READ;
        attr.read_format = PERF_FORMAT_ID | (leader->group_size > 1 ? PERF_FORMAT_GROUP : 0);
    }
    if (request->sample_cgroup && !concessions.cgroups)
        attr.sample_type |= PERF_SAMPLE_CGROUP;
    if (spec == leader || !leader->reads_group)
        add_sampling(&attr, request, spec);
    return attr;
}

void sampling_explain(const SamplingRequest *request, const EventSpec *spec,
                      Concessions concessions, Diagnostics *diagnostics)
{
    CallGraphMode wanted = wanted_call_graph(request, spec);
    bool asked_for_dwarf =
        wanted == CALL_GRAPH_DWARF && (request->call_graph_given || spec->terms.has_call_graph);
    if (traces_functions(spec) && wanted != CALL_GRAPH_NONE)
        diagnostics_add(diagnostics, "user call chains are switched off for ftrace:function, "
                                     "where the kernel cannot take them");
    if (traces_functions(spec) && asked_for_dwarf)
        diagnostics_add(diagnostics, "DWARF unwinding cannot be used for ftrace:function, which "
                                     "falls back to frame pointers");
    if (wanted == CALL_GRAPH_DWARF && !request->registers)
        diagnostics_add(diagnostics,
                        "sonde cannot unwind this CPU's code, so stacks come from frame "
                        "pointers; build with -fno-omit-frame-pointer");
    if (concessions.inherited_reads)
        diagnostics_add(diagnostics, "before Linux 6.12 a group with :S cannot follow new threads "
                                     "and processes, so they are not recorded; use -a for them");
    if (concessions.cgroups && request->cgroup_given)
        diagnostics_add(diagnostics, "samples will not say which cgroup they were taken in, which "
                                     "needs Linux 5.7 and CONFIG_CGROUP_PERF");
    uint64_t asked = spec->terms.frequency ? spec->terms.frequency : request->frequency;
    if (asked > request->fastest && asked != UINT64_MAX)
        diagnostics_add(diagnostics,
                        "sampling at %" G_GUINT64_FORMAT " Hz, the most that "
                        "kernel.perf_event_max_sample_rate allows; raise that to go faster",
                        request->fastest);
}

static void track_tasks(struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
}

struct perf_event_attr sampling_tracker_attr(const SamplingRequest *request,
                                             Concessions concessions)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        /* A thread that is not sampled may still map the code of one that is. */
        .inherit = !request->system_wide,
        .exclude_kernel = true,
        .exclude_hv = true,
        .mmap_data = request->sample_address,
        .build_id = !concessions.build_ids,
        .ksymbol = request->system_wide && !concessions.build_ids,
        .cgroup = request->sample_cgroup && !concessions.cgroups,
    };
    track_tasks(&attr);
    return with_shared_fields(attr, request, concessions);
}

struct perf_event_attr sampling_stored_attr(const struct perf_event_attr *sampled, bool is_first)
{
    struct perf_event_attr attr = *sampled;
    if (attr.sample_type & PERF_SAMPLE_STACK_USER)
        attr.exclude_callchain_user = false;
    attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.read_format &= ~(uint64_t)(SAMPLING_READ_TIMES | PERF_FORMAT_LOST);
    if (is_first)
        track_tasks(&attr);
    attr.cgroup = is_first && (attr.sample_type & PERF_SAMPLE_CGROUP);
    return attr;
}

uint32_t sampling_stack_copy_size(uint32_t wanted, size_t ring_size)
{
    if (wanted)
        return (uint32_t)MIN(wanted, ring_size / 4);
    if (ring_size >= 2 * MIB)
        return LARGEST_STACK_COPY;
    return ring_size >= 256 * KIB ? MODEST_STACK_COPY : (uint32_t)(ring_size / 8);
}

size_t sampling_ring_size(const SamplingRequest *request, const GPtrArray *specs, size_t cpu_count)
{
    size_t size = 512 * KIB;
    uint64_t wanted = 0;
    for (guint i = 0; i < specs->len; i++) {
        uint64_t sample_size = SAMPLE_SIZE_WITHOUT_COPY;
        if (possible_call_graph(request, event_spec_at(specs, i)) == CALL_GRAPH_DWARF) {
            sample_size += request->stack_copy_size ? request->stack_copy_size : LARGEST_STACK_COPY;
            size = 2 * MIB;
        }
        uint64_t frequency;
        bool periodic = choose_rate(request, event_spec_at(specs, i), &frequency);
        wanted += sample_size * (periodic ? PERIODIC_FREQUENCY : frequency) / PAUSES_PER_SECOND;
    }
    while (size < wanted && size < 64 * MIB && 2 * size * cpu_count <= 256 * MIB)
        size *= 2;
    return size;
}
