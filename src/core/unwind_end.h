/* Why an unwind stopped. Recordings store these numbers, so they never change. */
#pragma once

#include <stdbool.h>

typedef enum {
    UNWIND_END_UNKNOWN = 0,    /* Someone else walked this stack, and did not say. */
    UNWIND_END_WHOLE = 1,      /* It reached the thread's outermost frame. */
    UNWIND_END_STACK_COPY = 2, /* The stack goes on beyond the copy. */
    UNWIND_END_NO_RULE = 3,    /* The code has neither CFI nor a usable frame pointer. */
    UNWIND_END_NO_OBJECT = 4,  /* The address is not mapped, or its file could not be read. */
    UNWIND_END_BAD_FRAME = 5,  /* The rule could not be run, or led nowhere. */
    UNWIND_END_DEPTH = 6,      /* The limit on frames was reached. */
    UNWIND_END_NOT_COPIED = 7, /* The copy is empty, or the frame is below it or off its stack. */
    UNWIND_END_NOT_TAKEN = 8,  /* There is no stack at all, as for a wait that was only timed. */
    UNWIND_END_COUNT,
} UnwindEnd;

static inline bool unwind_end_is_truncated(UnwindEnd end)
{
    return end > UNWIND_END_WHOLE && end != UNWIND_END_NOT_TAKEN;
}
