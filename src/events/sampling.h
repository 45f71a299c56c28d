/* Event attributes, as a pure function of the request and of what the kernel allows. */
#pragma once

#include "perfdata/header.h"

#include <time.h>

enum {
    SAMPLING_DEFAULT_FREQUENCY = 999,
    LARGEST_STACK_COPY = 65528,
};

typedef struct {
    uint64_t frequency; /* In Hz; used when `period` is 0. */
    uint64_t period;
    CallGraphMode call_graph;
    uint32_t stack_copy_size;
    uint64_t registers; /* The mask that unwinding needs. */
    uint16_t max_stack; /* The kernel's limit on the chains that it walks. */
    clockid_t clock;
    bool inherit;
    bool sample_cpu;
    bool identify; /* Each record says which descriptor's event made it. */
    bool enable_on_exec;
} SamplingRequest;

/* Each is true until the kernel refuses it. */
typedef struct {
    bool cycles;
    bool kernel;
    bool lost_counts; /* Since Linux 6.0. */
    bool build_ids;   /* Since Linux 5.12. */
} Allowance;

/* Gives up the next thing that could have caused this errno. False when there is none. */
bool allowance_reduce(Allowance *allowance, int cause);

/* The event that samples. It starts disabled. */
struct perf_event_attr sampling_attr(const SamplingRequest *request, Allowance allowance);

/* The event that reports maps, names, forks and exits. It has a ring of its own, so that a flood of
 * samples cannot push those out. */
struct perf_event_attr sampling_tracker_attr(const SamplingRequest *request, Allowance allowance);

/* What the recording says instead of both: one event with finished call chains. */
struct perf_event_attr sampling_stored_attr(const struct perf_event_attr *sampled);

/* How much stack to copy when each CPU's ring has this size. `wanted` is 0 to leave it open. */
uint32_t sampling_stack_copy_size(uint32_t wanted, size_t ring_size);

/* A ring size that rides out a pause of the recorder, within a budget for all CPUs. */
size_t sampling_ring_size(const SamplingRequest *request, size_t cpu_count);
