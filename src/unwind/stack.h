/* A sample's frames, leaf first, resolved against the maps as they were at its time. */
#pragma once

#include "core/unwind_end.h"
#include "object/object.h"

enum {
    /* With its context markers, a chain this long still fits in one record. */
    STACK_MAX_DEPTH = 7900,
};

typedef enum {
    FRAME_USER,
    FRAME_KERNEL,
    FRAME_HYPERVISOR,
    FRAME_GUEST_KERNEL,
    FRAME_GUEST_USER,
    FRAME_TRUNCATED, /* Stands at the root for the callers that could not be found. */
} FrameKind;

typedef struct {
    uint64_t address; /* At run time. For a caller, the return address. */
    Object *object;   /* NULL when nothing known is mapped there. */
    /* Where to look the frame up: inside the call instruction for a caller. Without an object, the
     * run-time address of that place. */
    uint64_t offset;
    FrameKind kind;
    bool is_return; /* False for the leaf, and for a frame that a signal or interrupt stopped. */
} StackFrame;

typedef struct {
    uint32_t depth;
    UnwindEnd end;
    StackFrame frames[STACK_MAX_DEPTH];
} Stack;
