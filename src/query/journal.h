/* Every sample that a lens keeps, one by one, for views that hand them on instead of summing them.
 *
 * It is four tables, each dense from 0: objects, functions, a tree of stacks in which a stack is a
 * node, and tracks. A track is one thread's samples in one metric. */
#pragma once

#include "query/cost.h"
#include "query/shape.h"

#define NO_NODE UINT32_MAX
#define NO_OBJECT UINT32_MAX

typedef uint32_t NodeId;

typedef struct {
    const Function *function;
    const char *label; /* As `function_label` gives it. */
    const char *file;  /* That of one of its places; NULL when unknown. */
    uint32_t object;
} JournalFunction;

typedef struct {
    NodeId parent; /* Its caller, which comes before it in the table; NO_NODE for a root. */
    uint32_t function;
    PlaceId place;  /* Only in a journal by place. */
    uint32_t depth; /* 0 for a root. */
} StackNode;

typedef struct {
    uint32_t metric; /* In the journal's list. */
    const Task *task;
    GArray *rows; /* Of uint32_t, in time order: the numbers of its samples in the profile. */
    Cost cost;
} Track;

typedef struct {
    const Catalog *catalog;
    GPtrArray *metrics; /* Of Metric. */
    GPtrArray *objects; /* Of Object. */
    GArray *functions;  /* Of JournalFunction. */
    GArray *nodes;      /* Of StackNode. */
    GArray *tracks;     /* Of Track, by metric and then by first sample. None is empty. */
    uint64_t *totals;   /* By metric. */

    double **factors;      /* By metric and event. */
    NodeId *node_of_stack; /* By StackId. */
    GHashTable *processes; /* Those that have tracks; NULL unless the lens drops samples. */
    Shape *shape;
    bool *is_focus; /* By PlaceId; NULL without a focus. */
    KeptFrame *kept;
    Arena arena;
} Journal;

typedef struct {
    uint64_t time; /* In ns. */
    uint64_t weight;
    NodeId node;
    TaskId task;
    EventId event;
    DetailsId details;
} Entry;

/* With `by_place`, two places in one function are two nodes. The catalog must outlive it. */
Journal *journal_new(const Catalog *catalog, GPtrArray *metrics, const Lens *lens, bool by_place);
void journal_free(Journal *journal);

/* The frames of a stack that the lens keeps, leaf first, until the next call. There are none if it
 * lacks the focus. */
const KeptFrame *journal_keep_frames(const Journal *journal, StackId stack, uint32_t *count);

/* By node, what one metric's samples cost there, or with `inclusive` there and in its callees.
 * Free it with g_free. */
Cost *journal_costs(const Journal *journal, uint32_t metric, bool inclusive);

/* All nodes, each followed by its callees in order of their labels. Free it with g_free. */
NodeId *journal_depth_first(const Journal *journal);

/* Whether its counters and marks belong with the journal's samples. 0 is the machine. */
bool journal_keeps_process(const Journal *journal, int32_t pid);

static inline const Metric *journal_metric(const Journal *journal, uint32_t index)
{
    return g_ptr_array_index(journal->metrics, index);
}

static inline const JournalFunction *journal_function(const Journal *journal, uint32_t index)
{
    return &g_array_index(journal->functions, JournalFunction, index);
}

static inline const StackNode *journal_node(const Journal *journal, NodeId id)
{
    return &g_array_index(journal->nodes, StackNode, id);
}

static inline const Track *journal_track(const Journal *journal, uint32_t index)
{
    return &g_array_index(journal->tracks, Track, index);
}

static inline Entry journal_entry(const Journal *journal, const Track *track, uint32_t index)
{
    const Profile *profile = journal->catalog->profile;
    uint32_t number = g_array_index(track->rows, uint32_t, index);
    const SampleChunk *chunk = g_ptr_array_index(profile->chunks, number / SAMPLE_CHUNK_SIZE);
    uint32_t row = number % SAMPLE_CHUNK_SIZE;
    double factor = journal->factors[track->metric][chunk->event[row]];
    return (Entry){
        .time = CLAMP(chunk->time[row], profile->first_time, profile->last_time),
        .weight = metric_weigh(chunk->period[row], factor),
        .node = journal->node_of_stack[chunk->stack[row]],
        .task = chunk->task[row],
        .event = chunk->event[row],
        .details = chunk->details[row],
    };
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)
