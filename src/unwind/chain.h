/* Between stacks and the call chains that records hold.
 *
 * A chain is addresses, leaf first, with a context marker before each run of them. The address
 * after a marker is exact, and the others are return addresses. sonde repeats the marker before a
 * frame that a signal interrupted, which other readers take no notice of. */
#pragma once

#include "core/cpu.h"
#include "target/kernel.h"
#include "unwind/stack.h"

typedef struct {
    AddressSpace *user;
    Kernel *kernel;
} Spaces;

/* Starts `stack` afresh from the sample's chain, which may be empty. Unless it `needs_callers`, the
 * stack may stop after its first user frame, though its `end` is that of the whole. */
void chain_resolve(const Record *sample, Spaces spaces, bool needs_callers, Stack *stack);

/* A leaf that keeps its return address in the link register has no frame record, so a chain of
 * frame pointers passes over its caller. This puts the caller back, if the sample has that
 * register. */
void chain_add_link_register(const Record *sample, const Cpu *cpu, Spaces spaces, Stack *stack);

/* One end of a recorded branch, which does not say whether it lies in the kernel. */
StackFrame chain_resolve_branch(uint64_t address, Spaces spaces);

/* Makes sure that the stack begins at the place that was sampled. */
void chain_anchor_leaf(const Record *sample, Spaces spaces, Stack *stack);

enum {
    CHAIN_MAX_ENTRIES = 2 * STACK_MAX_DEPTH,
};

/* Returns the number of entries. */
size_t chain_from_frames(const StackFrame *frames, uint32_t depth,
                         uint64_t chain[CHAIN_MAX_ENTRIES]);

static inline size_t chain_from_stack(const Stack *stack, uint64_t chain[CHAIN_MAX_ENTRIES])
{
    return chain_from_frames(stack->frames, stack->depth, chain);
}

/* The mode in the `misc` of a sample that was taken in such a frame. */
uint16_t chain_mode(FrameKind kind);
