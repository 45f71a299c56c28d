/* Writes waits as samples. A long one is a sample of its own, which ends at its time. Short ones
 * are summed by thread, stack, state and waker over a short interval, so that the file grows with
 * the time recorded and not with the number of switches. */
#pragma once

#include "perfdata/synthetic.h"

typedef enum {
    WAIT_BLOCKED, /* Asleep or on disk; nothing says which. */
    WAIT_ASLEEP,
    WAIT_DISK,
    WAIT_RUNNABLE,
} WaitState;

typedef struct {
    int32_t pid;
    int32_t tid;
    WaitState state;
    const char *waker; /* Interned; NULL if unknown. */
    GBytes *chain;     /* NULL if the stack is unknown. */
    UnwindEnd end;
} Wait;

typedef struct Waits Waits;

Waits *waits_new(const Event *event);
void waits_free(Waits *waits);

/* Moves the clock on, which ends an interval now and then. */
void waits_advance(Waits *waits, uint64_t time, GByteArray *out);

/* A wait that ends now. */
void waits_add(Waits *waits, const Wait *wait, uint64_t length_ns, GByteArray *out);

/* Writes the sums of one process, or with -1 of all. */
void waits_flush(Waits *waits, int32_t pid, GByteArray *out);
