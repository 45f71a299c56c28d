/* Option parsers for the kinds of value that recording takes. */
#pragma once

#include "cli/command.h"

OptionParser option_frequency; /* uint64_t, in Hz; "max" is UINT64_MAX */
OptionParser option_period;    /* uint64_t, from 1 */
OptionParser option_ring_size; /* size_t, in bytes and a power of two, from pages or a size */
OptionParser option_size;      /* uint64_t, in bytes, from a size such as 2G */
OptionParser option_clock;     /* clockid_t */
OptionParser option_duration;  /* int64_t, in microseconds, from seconds or a unit */
OptionParser option_delay;     /* int64_t, in microseconds, from milliseconds; -1 stays negative */
OptionParser option_cpus;      /* GArray * of int, made on first use */
OptionParser option_signal;    /* int */
OptionParser option_branches;  /* uint64_t, a branch_sample_type; without a value, any branch */
OptionParser option_task_ids;  /* GArray * of int32_t, made on first use */

OptionParser option_stack_size; /* uint32_t, the bytes of stack to copy */
OptionParser option_call_graph; /* SamplingRequest */

#define CALL_GRAPH_WORDS "auto bpf dwarf fp lbr none"
