/* The life of `stat`: it starts and stops the counters, runs the command as often as asked, and
 * fills a table of counts. */
#pragma once

#include "events/counts.h"
#include "record/scope.h"

typedef struct {
    ScopeOptions scope;
    const GPtrArray *specs;
    CountSplit split;
    uint32_t runs;       /* 0 for until it is interrupted. */
    int64_t delay_us;    /* Negative to wait to be told. */
    int64_t timeout_us;  /* 0 for none, as with the next two. */
    int64_t interval_us; /* Each interval has a table of its own. */
    uint32_t interval_count;
    const char *control;
} CountingOptions;

typedef struct Counting Counting;

/* Opens the counters, with the command held. The arguments must outlive it. */
Counting *counting_new(const CountingOptions *options, Diagnostics *diagnostics, GError **error);
void counting_free(Counting *counting);

/* Is shown each interval's table, with the time since the start. False ends the counting. */
typedef bool IntervalHandler(void *data, const CountTable *table, int64_t time_ns);

/* Counts to the end. The command may still be running then. An error is as for scope_release. */
bool counting_run(Counting *counting, IntervalHandler *handler, void *data, GError **error);

/* Waits for the command. Of several runs, the last that failed gives the status. */
Outcome counting_await_command(Counting *counting);

const CountTable *counting_table(const Counting *counting);
Scope *counting_scope(Counting *counting);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counting, counting_free)
