/* A wait that a thread has announced. It is charged bit by bit while it lasts, so that it shows in
 * the seconds that it covers, and even if it never ends. */
#pragma once

#include "record/image.h"

typedef struct {
    uint64_t start; /* 0 if there is none. */
    uint64_t charged;
} WaitProgress;

/* A zeroed one is a thread that does not wait. */
typedef struct {
    Charge charge;
    WaitProgress current;
    WaitProgress interrupted; /* By a signal handler, which then waited itself. */
} Ongoing;

void ongoing_begin(Ongoing *wait, const Charge *charge, uint64_t start);

/* Charges what has passed, unless the wait is still brief or below the threshold. */
void ongoing_settle(Ongoing *wait, Image *image, uint64_t threshold);

/* Returns how much of the wait from `start` to `end` has yet to be charged. */
uint64_t ongoing_end(Ongoing *wait, uint64_t start, uint64_t end);

static inline uint64_t time_between(uint64_t start, uint64_t end)
{
    return end > start ? end - start : 0;
}
