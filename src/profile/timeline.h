/* What a recording tells of time beside its samples: counters, marks, and what the scheduler did
 * with each thread. Times are in ns, on the clock of the profile's samples, and may lie before the
 * first of those or after the last. All names are untrusted, never NULL, and the timeline's own;
 * equal names are the same pointer. */
#pragma once

#include "perfdata/tracks.h"

/* An index in `threads`. */
typedef uint32_t ThreadId;

#define NO_THREAD UINT32_MAX

/* One that has a mark or a spell, or woke another. It may have no samples. */
typedef struct {
    int32_t pid;
    int32_t tid;
    const char *name; /* The last that it had. */
    const char *process_name;
} TimelineThread;

typedef struct {
    uint64_t time;
    double value; /* Finite. It holds until the next point; a rate is the mean over that span. */
} CounterPoint;

typedef struct {
    const char *name;
    CounterUnit unit;
    uint32_t id;              /* A CounterId, if it is below COUNTER_FIRST_FREE. */
    int32_t pid;              /* 0 for the machine. */
    const char *process_name; /* Empty for the machine. */
    GArray *points;           /* Of CounterPoint, in time order; at least one. */
} CounterSeries;

typedef struct {
    uint64_t start;
    uint64_t end; /* The same, for an instant. */
    const char *name;
    const char *group; /* These two are often empty. */
    const char *detail;
    ThreadId thread;
    uint32_t depth; /* Its row: of 64, and only in the last do those of a thread overlap. */
} Mark;

typedef enum {
    SPELL_RUNNING,
    SPELL_RUNNABLE, /* Preempted or woken, and waiting for a CPU. */
    SPELL_WAITING,  /* Where wake-ups were not recorded, until it runs again. */
    SPELL_BLOCKED,  /* Uninterruptibly, as for a disk. Only tracepoints tell this from waiting. */
    SPELL_STATE_COUNT,
} SpellState;

typedef struct {
    uint64_t start;
    uint64_t end;
    ThreadId thread;
    int32_t cpu; /* -1 unless it is running and the recording says where. */
    SpellState state;
} Spell;

typedef struct {
    uint64_t time;
    ThreadId waker; /* NO_THREAD for an interrupt or an idle CPU. */
    ThreadId woken;
} Wakeup;

typedef struct {
    GArray *threads;  /* Of TimelineThread, by ThreadId. */
    GArray *counters; /* Of CounterSeries, by pid and id within each recording. */
    GArray *marks;    /* Of Mark, by start; in a thread, the outer first. */
    /* Of Spell, by start; those of a thread do not overlap. Empty unless the recording has switch
     * records or sched:sched_switch. */
    GArray *spells;
    GArray *wakeups;     /* Of Wakeup, in time order. */
    uint64_t first_time; /* Of all of these; both are 0 if there are none. */
    uint64_t last_time;
    GStringChunk *names;
} Timeline;

Timeline *timeline_new(void);
void timeline_free(Timeline *timeline);

static inline const TimelineThread *timeline_thread(const Timeline *timeline, ThreadId id)
{
    return &g_array_index(timeline->threads, TimelineThread, id);
}

/* Moves all of `later` into `timeline`, adding `shift` to its times, and frees it. */
void timeline_absorb(Timeline *timeline, Timeline *later, uint64_t shift);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)
