#include "unwind/chain.h"

#include "object/unwind_table.h"
#include "target/vsyscall.h"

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

static const Mapping *find_mapping(Spaces spaces, uint64_t place, FrameKind kind)
{
    static const KernelPart parts[] = {
        [FRAME_KERNEL] = KERNEL_HOST,
        [FRAME_HYPERVISOR] = KERNEL_HYPERVISOR,
        [FRAME_GUEST_KERNEL] = KERNEL_GUEST,
        [FRAME_GUEST_USER] = KERNEL_GUEST_USER,
    };
    return kind == FRAME_USER ? address_space_find(spaces.user, place)
                              : kernel_find(spaces.kernel, parts[kind], place);
}

static inline StackFrame resolve(Spaces spaces, uint64_t address, FrameKind kind, bool is_return)
{
    uint64_t place = address - is_return;
    const Mapping *mapping = find_mapping(spaces, place, kind);
    return (StackFrame){
        .address = address,
        .object = mapping ? mapping->object : NULL,
        .offset = mapping ? mapping_offset(mapping, place) : place,
        .kind = kind,
        .is_return = is_return,
    };
}

StackFrame chain_resolve_branch(uint64_t address, Spaces spaces)
{
    StackFrame frame = resolve(spaces, address, FRAME_USER, false);
    bool is_in_upper_half = address >> 63;
    return !frame.object && is_in_upper_half ? resolve(spaces, address, FRAME_KERNEL, false)
                                             : frame;
}

static void insert_frame(Stack *stack, uint32_t index, StackFrame frame)
{
    stack->depth = MIN(stack->depth + 1, STACK_MAX_DEPTH);
    memmove(&stack->frames[index + 1], &stack->frames[index],
            (stack->depth - 1 - index) * sizeof frame);
    stack->frames[index] = frame;
}

static uint32_t count_kernel_frames(const Stack *stack)
{
    uint32_t count = 0;
    while (count < stack->depth && stack->frames[count].kind != FRAME_USER)
        count++;
    return count;
}

/* With --call-graph lbr the CPU keeps the calls that have not returned, latest first. */
static void take_callers_from_branches(const Words *branches, Spaces spaces, Stack *stack)
{
    uint32_t leaf = count_kernel_frames(stack);
    if (leaf == stack->depth)
        stack->frames[leaf] = resolve(spaces, words_at(branches, 1), FRAME_USER, false);
    stack->depth = leaf + 1;
    for (uint32_t i = 0; i < branches->count && stack->depth < STACK_MAX_DEPTH - 1;
         i += WORDS_PER_BRANCH)
        stack->frames[stack->depth++] = resolve(spaces, words_at(branches, i), FRAME_USER, false);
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

/* A frame mostly lies in the same mapping as the one before it, so that is kept at hand. */
static void resolve_entries(Words chain, FrameKind kind, Spaces spaces, Stack *stack)
{
    Mapping near = {0};
    bool is_return = false;
    StackFrame *frame = stack->frames;
    for (uint32_t i = 0; i < chain.count; i++) {
        uint64_t entry = words_at(&chain, i);
        uint64_t place = entry - is_return;
        if (G_UNLIKELY(entry >= PERF_CONTEXT_MAX)) {
            kind = kind_after_marker(entry, kind);
            is_return = false;
            near = (Mapping){0};
            continue;
        }
        if (G_UNLIKELY(frame == &stack->frames[STACK_MAX_DEPTH - 1])) {
            stack->end = UNWIND_END_DEPTH;
            break;
        }
        if (G_UNLIKELY(place - near.start >= near.end - near.start)) {
            const Mapping *found = find_mapping(spaces, place, kind);
            near = found ? *found : (Mapping){0};
        }
        *frame++ = (StackFrame){entry, near.object, mapping_offset(&near, place), kind, is_return};
        is_return = true;
    }
    stack->depth = (uint32_t)(frame - stack->frames);
}

static uint32_t depth_limit(const Record *sample)
{
    uint32_t limit = sample->event->attr.sample_max_stack;
    return limit ? limit : PERF_MAX_STACK_DEPTH;
}

/* The number of entries up to the first user frame, if the rest cannot bear on the stack's end. */
static uint32_t count_leaf_entries(const Record *sample)
{
    const Words *chain = &sample->sample.chain;
    /* Later steps may add the link register and the sampled place. */
    if (chain->count + 2 >= MIN(depth_limit(sample), STACK_MAX_DEPTH))
        return chain->count;
    for (uint32_t i = 1; i < chain->count; i++) {
        if (words_at(chain, i - 1) == PERF_CONTEXT_USER && words_at(chain, i) < PERF_CONTEXT_MAX)
            return i + 1;
    }
    return chain->count;
}

void chain_resolve(const Record *sample, Spaces spaces, bool needs_callers, Stack *stack)
{
    Words chain = sample->sample.chain;
    if (!needs_callers)
        chain.count = count_leaf_entries(sample);
    stack->end = sample->sample.end;
    resolve_entries(chain, kind_of_sample(sample), spaces, stack);

    /* The kernel stops at its limit without saying so. */
    if (stack->end == UNWIND_END_UNKNOWN && stack->depth == depth_limit(sample))
        stack->end = UNWIND_END_DEPTH;
    drop_interrupt_frames(sample, spaces, stack);
    if (sample->sample.branches.count &&
        (sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        take_callers_from_branches(&sample->sample.branches, spaces, stack);
}

void chain_add_link_register(const Record *sample, const Cpu *cpu, Spaces spaces, Stack *stack)
{
    const Words *registers = &sample->sample.registers;
    if (registers->count == 0 || cpu->link_register == CPU_NO_REGISTER)
        return;
    uint64_t mask = sample->event->attr.sample_regs_user;
    uint64_t bit = UINT64_C(1) << cpu->sample_bits[cpu->link_register];
    uint32_t leaf = count_kernel_frames(stack);
    if (!(mask & bit) || leaf == stack->depth || !stack->frames[leaf].object)
        return;
    UnwindTable *table = object_unwind_table(stack->frames[leaf].object);
    const UnwindRule *rule =
        table ? unwind_table_find_rule(table, stack->frames[leaf].offset, false) : NULL;
    uint64_t caller = words_at(registers, __builtin_popcountll(mask & (bit - 1))) & cpu->code_mask;
    bool has_caller = leaf + 1 < stack->depth && stack->frames[leaf + 1].address == caller;
    if (rule && rule->kind == UNWIND_RULE_OFFSET && rule->return_register == cpu->link_register &&
        !has_caller)
        insert_frame(stack, leaf + 1, resolve(spaces, caller, FRAME_USER, true));
}

/* The kernel emulates such a call in a page fault, and counts the page among its own frames too. */
static void anchor_emulated_call(Spaces spaces, Stack *stack)
{
    uint32_t entry = count_kernel_frames(stack);
    StackFrame *frame = &stack->frames[entry];
    if (entry == 0 || entry == stack->depth || !vsyscall_contains(frame->address))
        return;
    frame->object = kernel_object_for_user_address(spaces.kernel, frame->address);
    frame->offset = frame->address;
    if (frame[-1].address == frame->address) {
        stack->depth--;
        memmove(frame - 1, frame, (stack->depth - entry + 1) * sizeof *frame);
    }
}

void chain_anchor_leaf(const Record *sample, Spaces spaces, Stack *stack)
{
    FrameKind kind = kind_of_sample(sample);
    uint64_t ip = sample->sample.ip;
    StackFrame *leaf = &stack->frames[0];
    bool has_ip = sample->event->attr.sample_type & PERF_SAMPLE_IP;
    /* A chain from another mode, as when the kernel's part was left out, lacks the sampled frame.
     * A precise event's chain begins a few instructions late. */
    if (stack->depth == 0 || (has_ip && leaf->kind != kind && leaf->address != ip))
        insert_frame(stack, 0, resolve(spaces, ip, kind, false));
    else if (has_ip && (leaf->address != ip || leaf->kind != kind))
        *leaf = resolve(spaces, ip, kind, false);

    /* User code runs at a kernel address in the vsyscall page. A precise sample's mode is taken
     * later than its address, so elsewhere the two merely disagree. */
    bool is_late = (sample->misc & PERF_RECORD_MISC_EXACT_IP) && !vsyscall_contains(leaf->address);
    if (!leaf->object && leaf->kind == FRAME_USER && !is_late)
        leaf->object = kernel_object_for_user_address(spaces.kernel, leaf->address);
    anchor_emulated_call(spaces, stack);
}

size_t chain_from_frames(const StackFrame *frames, uint32_t depth,
                         uint64_t chain[CHAIN_MAX_ENTRIES])
{
    size_t count = 0;
    for (uint32_t i = 0; i < depth; i++) {
        const StackFrame *frame = &frames[i];
        if (i == 0 || !frame->is_return || frame->kind != frame[-1].kind)
            chain[count++] = contexts[frame->kind].marker;
        chain[count++] = frame->address;
    }
    return count;
}

uint16_t chain_mode(FrameKind kind)
{
    return contexts[kind].mode;
}
