/* What was counted: a table of events by places, which gathers the statistics of repeated runs. */
#pragma once

#include "events/spec.h"

/* A running mean and its uncertainty. Zeroed, it has seen nothing. */
typedef struct {
    uint64_t count;
    double mean;
    double squares; /* The sum of squared distances from the mean. */
} Mean;

void mean_add(Mean *mean, double value);

/* The standard deviation of the mean, which is what perf prints after "+-". */
double mean_error(const Mean *mean);
double mean_error_percent(const Mean *mean);

/* One event in one place over some stretch of time. */
typedef struct {
    double value;
    double enabled_ns; /* How long it should have counted. */
    double running_ns; /* How long it had a hardware counter. */
} Reading;

/* Adds a part of the same stretch that ran on another type of core. Scale only the whole. */
void reading_add_core_type(Reading *whole, Reading part);

/* Adds another thread's or CPU's reading, scaled up to all the time that it was enabled. */
void reading_add_scaled(Reading *sum, Reading part);

typedef struct {
    const EventSpec *spec;
    char *name;       /* With :u if the kernel allowed no more. */
    char *cgroup;     /* NULL for none. */
    const char *unit; /* Empty for none. */
    double scale;     /* Turns a count into `unit`. */
    bool user_only;
    bool unsupported;
    bool from_rusage; /* The kernel refused it, and the command's accounts stand in. */
} CountedEvent;

typedef struct {
    Mean value; /* Of the runs in which it was counted, which may be none. */
    Mean enabled_ns;
    Mean running_ns;
    bool applies; /* False where the event does not belong, as on a CPU of another type. */
} Count;

typedef enum {
    COUNTS_IN_TOTAL,
    COUNTS_BY_CPU,
    COUNTS_BY_THREAD,
} CountSplit;

typedef struct {
    int32_t id; /* A CPU or a thread; -1 for the total. */
    char *name; /* A thread's, which is untrusted. */
    Count *counts;
} CountPlace;

typedef struct {
    CountSplit split;
    CountedEvent *events;
    guint event_count;
    GArray *places; /* Of CountPlace. */
    GHashTable *place_indices;
    Mean elapsed_ns; /* While counting was on. Its count is the number of runs. */
    Mean user_ns;    /* The command's, where it ran to its end. */
    Mean system_ns;
} CountTable;

/* The specs must outlive it. */
void count_table_init(CountTable *table, const GPtrArray *specs, CountSplit split);
void count_table_clear(CountTable *table);

/* Forgets the numbers, and keeps the events and places. */
void count_table_reset(CountTable *table);

/* The index of the place with this id, which is added if it is new. */
guint count_table_add_place(CountTable *table, int32_t id, const char *name);

static inline CountPlace *count_table_place(const CountTable *table, guint index)
{
    return &g_array_index(table->places, CountPlace, index);
}

/* Adds one run's scaled reading. One that never got a counter has no value to add. */
void count_add(Count *count, Reading reading);

double count_running_percent(const Count *count);
