#include "unwind/chain.h"

typedef struct {
    uint64_t marker;
    uint16_t mode;
} Context;

static const Context contexts[] = {
    [FRAME_USER] = {PERF_CONTEXT_USER, PERF_RECORD_MISC_USER},
    [FRAME_KERNEL] = {PERF_CONTEXT_KERNEL, PERF_RECORD_MISC_KERNEL},
    [FRAME_HYPERVISOR] = {PERF_CONTEXT_HV, PERF_RECORD_MISC_HYPERVISOR},
    [FRAME_GUEST_KERNEL] = {PERF_CONTEXT_GUEST_KERNEL, PERF_RECORD_MISC_GUEST_KERNEL},
    [FRAME_GUEST_USER] = {PERF_CONTEXT_GUEST_USER, PERF_RECORD_MISC_GUEST_USER},
};

static FrameKind kind_of_sample(const Record *sample)
{
    for (FrameKind kind = 0; kind < G_N_ELEMENTS(contexts); kind++) {
        if (contexts[kind].mode == record_mode(sample))
            return kind;
    }
    return FRAME_USER;
}

static FrameKind kind_after_marker(uint64_t marker, FrameKind current)
{
    for (FrameKind kind = 0; kind < G_N_ELEMENTS(contexts); kind++) {
        if (contexts[kind].marker == marker)
            return kind;
    }
    return current;
}

static StackFrame resolve(Spaces spaces, uint64_t address, FrameKind kind, bool is_return)
{
    AddressSpace *space = kind == FRAME_USER ? spaces.user : NULL;
    if (kind == FRAME_KERNEL)
        space = spaces.kernel;
    uint64_t place = address - is_return;
    const Mapping *mapping = space ? address_space_find(space, place) : NULL;
    return (StackFrame){
        .address = address,
        .object = mapping ? mapping->object : NULL,
        .offset = mapping ? mapping_offset(mapping, place) : place,
        .kind = kind,
        .is_return = is_return,
    };
}

/* Some kernels begin the chain in the handler of the sampling interrupt, not where it struck. */
static void drop_interrupt_frames(const Record *sample, Spaces spaces, Stack *stack)
{
    FrameKind sampled = kind_of_sample(sample);
    for (uint32_t i = 0; i < stack->depth; i++) {
        StackFrame *frame = &stack->frames[i];
        if (frame->kind == sampled && frame->address == sample->sample.ip) {
            if (i > 0) {
                *frame = resolve(spaces, frame->address, sampled, false);
                stack->depth -= i;
                memmove(stack->frames, frame, stack->depth * sizeof *frame);
            }
            return;
        }
        if (frame->kind != FRAME_KERNEL)
            return;
    }
}

void chain_resolve(const Record *sample, Spaces spaces, Stack *stack)
{
    const Words *chain = &sample->sample.chain;
    FrameKind kind = kind_of_sample(sample);
    bool is_return = false;
    uint32_t depth = 0;
    stack->end = sample->sample.end;
    for (uint32_t i = 0; i < chain->count; i++) {
        uint64_t entry = words_at(chain, i);
        if (entry >= PERF_CONTEXT_MAX) {
            kind = kind_after_marker(entry, kind);
            is_return = false;
        } else if (depth < STACK_MAX_DEPTH - 1) {
            stack->frames[depth++] = resolve(spaces, entry, kind, is_return);
            is_return = true;
        } else {
            stack->end = UNWIND_END_DEPTH;
        }
    }
    stack->depth = depth;

    /* The kernel stops at its limit without saying so. */
    uint32_t limit = sample->event->attr.sample_max_stack;
    if (stack->end == UNWIND_END_UNKNOWN && depth == (limit ? limit : PERF_MAX_STACK_DEPTH))
        stack->end = UNWIND_END_DEPTH;
    drop_interrupt_frames(sample, spaces, stack);
}

void chain_anchor_leaf(const Record *sample, Spaces spaces, Stack *stack)
{
    FrameKind kind = kind_of_sample(sample);
    uint64_t ip = sample->sample.ip;
    bool has_ip = sample->event->attr.sample_type & PERF_SAMPLE_IP;
    if (stack->depth > 0 && (stack->frames[0].address == ip || !has_ip))
        return;
    /* A precise event's chain begins a few instructions late, and is corrected. One from another
     * mode, as when the kernel's part was left out, lacks the sampled frame altogether. */
    if (stack->depth == 0 || stack->frames[0].kind != kind) {
        stack->depth = MIN(stack->depth + 1, STACK_MAX_DEPTH);
        memmove(stack->frames + 1, stack->frames, (stack->depth - 1) * sizeof(StackFrame));
    }
    stack->frames[0] = resolve(spaces, ip, kind, false);
}

size_t chain_from_stack(const Stack *stack, uint64_t chain[CHAIN_MAX_ENTRIES])
{
    size_t count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const StackFrame *frame = &stack->frames[i];
        if (i == 0 || !frame->is_return || frame->kind != frame[-1].kind)
            chain[count++] = contexts[frame->kind].marker;
        chain[count++] = frame->address;
    }
    return count;
}
