/* Event attributes, as a pure function of the request and of what the kernel allows. */
#pragma once

#include "base/diagnostics.h"
#include "events/spec.h"

#include <time.h>

enum {
    /* In the `read_format` of every event whose samples carry no counts. */
    SAMPLING_READ_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    SAMPLING_DEFAULT_FREQUENCY = 999,
    LARGEST_STACK_COPY = 65528,
};

/* Whether the in-kernel unwinder takes over from stack copies. */
typedef enum {
    KERNEL_UNWINDING_IF_POSSIBLE,
    KERNEL_UNWINDING_NEVER,
    KERNEL_UNWINDING_REQUIRED,
    KERNEL_UNWINDING_BESIDE_COPIES, /* Required, and a sample is stored once from each path. */
} KernelUnwinding;

typedef struct {
    uint64_t frequency; /* In Hz. With neither this nor `period`, each event has its own default. */
    uint64_t period;
    uint64_t fastest; /* The kernel's limit on the frequency. */
    CallGraphMode call_graph;
    bool call_graph_given; /* The user named that method. */
    KernelUnwinding kernel_unwinding;
    uint32_t stack_copy_size;
    uint64_t registers; /* The mask that unwinding needs; 0 where sonde cannot unwind. */
    uint16_t max_stack; /* The kernel's limit on the chains that it walks. */
    uint64_t branches;  /* A `branch_sample_type`, or 0. */
    clockid_t clock;
    bool inherit;
    bool system_wide;
    bool sample_cpu;
    bool sample_address;
    bool sample_cgroup;
    bool cgroup_given; /* The user asked for that. */
    bool switch_events;
    bool identify; /* Each record says which descriptor's event made it. */
    bool enable_on_exec;
} SamplingRequest;

/* What has been given up for one event because the kernel refused it. Zeroed, nothing has. */
typedef struct {
    bool kernel;
    bool lost_counts;     /* Before Linux 6.0. */
    bool build_ids;       /* Before Linux 5.12. */
    bool cgroups;         /* Before Linux 5.7, or without CONFIG_CGROUP_PERF. */
    bool inherited_reads; /* Before Linux 6.12. */
    uint8_t precision;    /* How many steps below the highest. */
} Concessions;

/* Gives up the next thing in `attr` that could have caused this errno. False when there is none.
 * `spec` is NULL for the tracker. */
bool concessions_extend(Concessions *concessions, const EventSpec *spec,
                        const struct perf_event_attr *attr, int cause);

/* The event at `index` in the list, with its first encoding. A group's leader starts disabled. */
struct perf_event_attr sampling_attr(const SamplingRequest *request, const GPtrArray *specs,
                                     guint index, Concessions concessions);

/* Adds a notice for each way in which that attribute falls short of the request. */
void sampling_explain(const SamplingRequest *request, const EventSpec *spec,
                      Concessions concessions, Diagnostics *diagnostics);

/* The event that reports maps, names, forks and exits. It has a ring of its own, so that a flood of
 * samples cannot push those out. */
struct perf_event_attr sampling_tracker_attr(const SamplingRequest *request,
                                             Concessions concessions);

/* What the recording says of a sampled event: it has finished call chains, and the first event
 * stands for the tracker too. */
struct perf_event_attr sampling_stored_attr(const struct perf_event_attr *sampled, bool is_first);

/* How much stack to copy when each CPU's ring has this size. `wanted` is 0 to leave it open. */
uint32_t sampling_stack_copy_size(uint32_t wanted, size_t ring_size);

/* A ring size that rides out a pause of the recorder, within a budget for all CPUs. */
size_t sampling_ring_size(const SamplingRequest *request, const GPtrArray *specs, size_t cpu_count);
