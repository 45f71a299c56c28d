/* Follows calls through their tail calls. The function that is jumped to returns for its other
 * callers too, so its exit counts only in a frame where the jump was seen. A frame is known by its
 * thread, its stack pointer and the low half of its return address. */
#pragma once

#include "probe/targets.h"

typedef struct Relays Relays;

typedef struct {
    int32_t tid;
    uint32_t probe;
    uint64_t stack_pointer;
    uint64_t return_address;
} RelayFrame;

Relays *relays_new(void);
void relays_free(Relays *relays);

/* Whether a hit at an exit is a return of the probed function. */
bool relays_pass(Relays *relays, Relay relay, const RelayFrame *frame);

/* After a loss, the next exit may belong to a later call. */
void relays_forget(Relays *relays);
