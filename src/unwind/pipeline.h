/* The one dispatcher. It takes records in time order, live or from a file, keeps the target up to
 * date with them, turns each sample into a stack, and hands everything to a sink. */
#pragma once

#include "perfdata/record.h"
#include "perfdata/synthetic.h"
#include "target/target.h"
#include "unwind/chain.h"

/* A sample in its context. It lasts for the sink's call. */
typedef struct {
    const Record *record;
    const char *comm;   /* Lasts as long as the target. Equal names are the same pointer. */
    const char *cgroup; /* The same; NULL when the sample does not say. */
    Spaces spaces;
    const Stack *stack; /* At least the frame that was sampled. */
    bool unwound;       /* The user frames came from a stack copy just now. */
} Hit;

typedef struct {
    uint64_t samples;
    uint64_t period;
    uint64_t lost;
    uint64_t first_time;
    uint64_t last_time;
} EventTally;

typedef struct {
    uint64_t records[RECORD_TYPE_LIMIT]; /* By type. */
    uint64_t unknown_records;
    uint64_t unwind_ends[UNWIND_END_COUNT];              /* Of the samples that the kernel took. */
    uint64_t amounts[SYNTHETIC_COUNT][UNWIND_END_COUNT]; /* Of the others, which are sums. */
    uint64_t lost_samples;
    GArray *events; /* Of EventTally; read it with `tally_event`. */
} Tally;

EventTally tally_event(const Tally *tally, uint32_t index);
uint64_t tally_amount(const Tally *tally, SyntheticKind kind);
void tally_count(Tally *tally, const Record *record, UnwindEnd end);

typedef struct {
    /* Either may be NULL. Returning false, with `error` set, stops the pipeline. */
    bool (*sample)(void *data, const Hit *hit, GError **error);
    bool (*other)(void *data, const Record *record, GError **error);
    void *data;
    bool leaves_only;   /* It needs no callers, so no stack copy is unwound and no file is read. */
    bool drops_callers; /* It needs none either, but the tally must still say how stacks ended. */
    bool takes_groups_whole; /* A leader's sample is not repeated for each member of its group. */
} Sink;

typedef struct Pipeline Pipeline;

/* The header and the target must outlive it. */
Pipeline *pipeline_new(const Header *header, Target *target);
void pipeline_free(Pipeline *pipeline);

/* Until it has a sink for them, samples are only counted. */
void pipeline_set_sink(Pipeline *pipeline, const Sink *sink);

/* Called when a sample has been unwound and is not yet counted. It may change the hit's stack. */
typedef void Amender(void *data, const Hit *hit, Stack *stack);
void pipeline_set_amender(Pipeline *pipeline, Amender *amender, void *data);

/* A RecordHandler, whose data is the pipeline. */
bool pipeline_dispatch(void *data, const Record *record, GError **error);

/* Hands on the samples that still wait for the rest of their call chains. */
bool pipeline_finish(Pipeline *pipeline, GError **error);

/* Sweeps the target, as target/target.h describes, and forgets what went with that. */
void pipeline_sweep(Pipeline *pipeline);

const Tally *pipeline_tally(const Pipeline *pipeline);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pipeline, pipeline_free)
