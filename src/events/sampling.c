#include "events/sampling.h"

#include <errno.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum {
    /* 32 KB of frames, and room for the entry point's and for a large leaf. */
    MODEST_STACK_COPY = 36 * 1024,
    SAMPLE_SIZE_WITHOUT_COPY = 512,
    PAUSES_PER_SECOND = 10,
    /* A guess at the rate when a period is given. */
    PERIODIC_FREQUENCY = 4000,
};

bool allowance_reduce(Allowance *allowance, int cause)
{
    bool refused = cause == EACCES || cause == EPERM;
    if (refused && allowance->kernel)
        allowance->kernel = false;
    else if (cause == EINVAL && allowance->lost_counts)
        allowance->lost_counts = false;
    else if (cause == EINVAL && allowance->build_ids)
        allowance->build_ids = false;
    else if (allowance->cycles)
        *allowance = (Allowance){.kernel = true, .lost_counts = true, .build_ids = true};
    else
        return false;
    return true;
}

static struct perf_event_attr shared_attr(const SamplingRequest *request, Allowance allowance)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       (request->sample_cpu ? PERF_SAMPLE_CPU : 0) |
                       (request->identify ? PERF_SAMPLE_IDENTIFIER : 0),
        .read_format = allowance.lost_counts ? PERF_FORMAT_LOST : 0,
        .disabled = true,
        .inherit = request->inherit,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = request->clock,
    };
}

struct perf_event_attr sampling_attr(const SamplingRequest *request, Allowance allowance)
{
    struct perf_event_attr attr = shared_attr(request, allowance);
    attr.type = allowance.cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
    attr.config = allowance.cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK;
    attr.freq = request->period == 0;
    attr.sample_period = attr.freq ? request->frequency : request->period;
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD;
    attr.enable_on_exec = request->enable_on_exec;
    attr.exclude_kernel = attr.exclude_hv = !allowance.kernel;
    if (request->call_graph == CALL_GRAPH_NONE)
        return attr;

    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_kernel = !allowance.kernel;
    if (request->call_graph == CALL_GRAPH_FRAME_POINTER) {
        attr.sample_max_stack = request->max_stack;
        return attr;
    }
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = request->registers;
    attr.sample_stack_user = request->stack_copy_size;
    attr.exclude_callchain_user = true;
    return attr;
}

static void track_tasks(struct perf_event_attr *attr)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
}

struct perf_event_attr sampling_tracker_attr(const SamplingRequest *request, Allowance allowance)
{
    struct perf_event_attr attr = shared_attr(request, allowance);
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.exclude_kernel = attr.exclude_hv = true;
    attr.build_id = allowance.build_ids;
    attr.inherit = true; /* A thread that is not sampled may still map the code of one that is. */
    track_tasks(&attr);
    return attr;
}

struct perf_event_attr sampling_stored_attr(const struct perf_event_attr *sampled)
{
    struct perf_event_attr attr = *sampled;
    attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.exclude_callchain_user = false;
    attr.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
    track_tasks(&attr);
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

size_t sampling_ring_size(const SamplingRequest *request, size_t cpu_count)
{
    uint64_t sample_size = SAMPLE_SIZE_WITHOUT_COPY;
    if (request->call_graph == CALL_GRAPH_DWARF)
        sample_size += request->stack_copy_size ? request->stack_copy_size : LARGEST_STACK_COPY;
    uint64_t frequency = request->period ? PERIODIC_FREQUENCY : request->frequency;
    uint64_t wanted = sample_size * frequency / PAUSES_PER_SECOND;

    size_t size = request->call_graph == CALL_GRAPH_DWARF ? 2 * MIB : 512 * KIB;
    while (size < wanted && size < 64 * MIB && 2 * size * cpu_count <= 256 * MIB)
        size *= 2;
    return size;
}
