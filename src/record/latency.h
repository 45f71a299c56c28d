/* Pairs the entries of calls with their returns.
 *
 * A call is known by its thread, its probe and the stack pointer at its entry. So recursion pairs
 * rightly, and a frame that an exception or longjmp abandoned is never taken for another. */
#pragma once

#include "unwind/pipeline.h"

typedef struct Latencies Latencies;

typedef struct {
    uint64_t stack_pointer;
    uint32_t probe;
} CallKey;

/* It adds its event to `live`. */
Latencies *latencies_new(Header *live);
void latencies_free(Latencies *latencies);

void latencies_enter(Latencies *latencies, CallKey key, const Hit *hit);

/* Appends the call's sample, if its entry was seen no earlier than `since`. */
void latencies_return(Latencies *latencies, CallKey key, const Record *record, uint64_t since,
                      GByteArray *out);

/* The calls that this thread is in will never return. */
void latencies_end_thread(Latencies *latencies, int32_t tid);

/* After a loss, the next return may belong to a later call. */
void latencies_forget(Latencies *latencies);

/* Appends a notice if some calls have no duration. */
void latencies_finish(Latencies *latencies, GByteArray *out);
