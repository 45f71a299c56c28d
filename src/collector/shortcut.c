#include "collector/shortcut.h"

#include "collector/collector.h"

enum {
    BY_STACK_POINTER,
    BY_FRAME_POINTER,
    OUTERMOST,
    UNUSUAL,
};

static bool is_within_span(int offset)
{
    return offset >= -SHORTCUT_SPAN && offset <= -(int)sizeof(uintptr_t);
}

static uint8_t abridge(const Cpu *cpu, const UnwindRule *rule, Shortcut *shortcut)
{
    if (rule->kind == UNWIND_RULE_OUTERMOST)
        return OUTERMOST;
    if (rule->kind != UNWIND_RULE_OFFSET || rule->return_register != CPU_NO_REGISTER ||
        rule->slots_follow_frame_register || rule->is_signal_frame ||
        !is_within_span(rule->return_offset) || (rule->saved >> cpu->stack_register & 1))
        return UNUSUAL;
    shortcut->cfa_offset = rule->cfa_offset;
    shortcut->return_offset = rule->return_offset;
    uint32_t frame_bit = 1U << cpu->frame_register;
    if (rule->saved & frame_bit) {
        shortcut->frame_offset = rule->slots[__builtin_popcount(rule->saved & (frame_bit - 1))];
        if (!is_within_span(shortcut->frame_offset))
            return UNUSUAL;
    }
    if (rule->cfa_register == cpu->stack_register)
        return BY_STACK_POINTER;
    return rule->cfa_register == cpu->frame_register ? BY_FRAME_POINTER : UNUSUAL;
}

static __attribute__((noinline)) void fill(Shortcut *shortcut, const Cpu *cpu, uintptr_t pc,
                                           uint32_t epoch, RuleScratch *scratch)
{
    *shortcut = (Shortcut){pc, shortcut, epoch, .is_shown = !collector_owns_code(pc)};
    UnwindRule rule;
    bool lasts = rules_find(cpu, pc, true, scratch, &rule);
    shortcut->kind = lasts ? abridge(cpu, &rule, shortcut) : UNUSUAL;
}

static inline Shortcut *find(Shortcuts *shortcuts, const Cpu *cpu, uintptr_t pc, uint32_t epoch,
                             RuleScratch *scratch)
{
    Shortcut *shortcut = &shortcuts->slots[pc * GOLDEN >> (64 - SHORTCUT_BITS)];
    if (UNLIKELY(shortcut->pc != pc || shortcut->epoch != epoch))
        fill(shortcut, cpu, pc, epoch, scratch);
    return shortcut;
}

bool shortcuts_walk(Shortcuts *shortcuts, const UnwindState *state, uint32_t epoch,
                    RuleScratch *scratch, StackMessage *stack, uint64_t *hash)
{
    const Cpu *cpu = state->cpu;
    uintptr_t pc = (uintptr_t)state->registers[cpu->pc_register];
    uintptr_t pointer = (uintptr_t)state->registers[cpu->stack_register];
    uintptr_t frame = (uintptr_t)state->registers[cpu->frame_register];
    uintptr_t code_mask = (uintptr_t)cpu->code_mask;
    uintptr_t top = (uintptr_t)(state->window.start + state->window.size);
    if (pointer < state->window.start + SHORTCUT_SPAN)
        return false;
    uint64_t sum = 0;
    uint64_t *next = stack->frames;
    Shortcut *shortcut = find(shortcuts, cpu, pc, epoch, scratch);
    while (LIKELY(next < stack->frames + MESSAGE_STACK_DEPTH)) {
        if (LIKELY(shortcut->is_shown)) {
            *next++ = pc;
            sum = hash_frame(sum, pc);
        }
        if (UNLIKELY(shortcut->kind >= OUTERMOST)) {
            stack->depth = (uint32_t)(next - stack->frames);
            stack->end = UNWIND_END_WHOLE;
            *hash = sum;
            return shortcut->kind == OUTERMOST;
        }
        uintptr_t cfa = (shortcut->kind == BY_FRAME_POINTER ? frame : pointer) +
                        (uintptr_t)(intptr_t)shortcut->cfa_offset;
        if (UNLIKELY(cfa <= pointer || cfa > top))
            return false;
        pointer = cfa;
        __builtin_memcpy(&pc, (const char *)cfa + shortcut->return_offset, sizeof pc);
        pc &= code_mask;
        if (shortcut->frame_offset)
            __builtin_memcpy(&frame, (const char *)cfa + shortcut->frame_offset, sizeof frame);
        Shortcut *caller = shortcut->last_caller;
        if (UNLIKELY(caller->pc != pc || caller->epoch != epoch))
            caller = shortcut->last_caller = find(shortcuts, cpu, pc, epoch, scratch);
        shortcut = caller;
    }
    return false;
}
