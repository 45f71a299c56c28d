/* Where a function of a program begins and ends. The kernel's return probes rewrite the return
 * address, which crashes Go, aborts C++ exceptions and cuts stacks, so the exits are probed
 * instead. At each of them the stack pointer is what it was on entry. */
#pragma once

#include "probe/instructions.h"

typedef struct {
    uint64_t address;
    /* The start of the function that it is in, which may be a part that the compiler split off. */
    uint64_t owner;
    bool is_tail_call;   /* It jumps to another function, so the result is not known yet. */
    const char *callee;  /* That function, mangled; NULL when unknown. */
    uint64_t target;     /* Its start, if its name is known. */
    bool is_conditional; /* A probe there is hit whether or not it jumps. */
} FunctionExit;

/* Of FunctionExit, for the function that starts at `entry`, its cold parts included. It is empty if
 * the function never returns. Where they cannot all be known, the error says why. */
GArray *exits_find(Instructions *code, uint64_t entry, GError **error);

/* The exits that end a call of `entry` once it has taken `tail_call`, through any further ones.
 * NULL if they cannot be known. */
GArray *exits_follow(Instructions *code, uint64_t entry, const FunctionExit *tail_call);

/* The first instruction that runs once for each call. Go starts a function again after growing the
 * stack, so there it follows the stack check; the stack and the arguments are as on entry. */
uint64_t exits_settled_entry(Instructions *code, uint64_t entry);

/* Whether the function jumps back to that instruction, so that one call may pass it many times. */
bool exits_loops_to(Instructions *code, uint64_t entry);
