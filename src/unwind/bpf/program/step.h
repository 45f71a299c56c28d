/* The step from a frame to its caller. It must agree with core/unwind_step.c, whose names it keeps,
 * but it reads the stack itself. What cannot be read is left to the copy path. */
#pragma once

#include "unwind/bpf/program/maps.h"

#define CPU (settings.cpu)

enum {
    WORD = sizeof(uint64_t),
};

static __always_inline uint64_t *register_at(Walk *walk, uint64_t number)
{
    return &walk->registers[opaque(number) % REGISTER_ROOM];
}

static __always_inline uint64_t register_bit(uint64_t number)
{
    return UINT64_C(1) << number % REGISTER_ROOM;
}

static __always_inline bool knows(const Walk *walk, uint64_t number)
{
    return number < CPU_REGISTER_LIMIT && (walk->known >> number & 1);
}

static __always_inline bool fill_window(Walk *walk, uint64_t start, uint64_t end)
{
    uint64_t size = opaque(end - start);
    bool is_read = size <= WINDOW_SIZE &&
                   bpf_probe_read_user(walk->window, (uint32_t)size, (void *)start) == 0;
    walk->window_start = start;
    walk->window_size = is_read ? size : 0;
    return is_read;
}

/* One long read costs less than several short ones, but a read that faults costs most. So this
 * stops at the end of a page, unless the last walk has shown that the stack ends a little above. */
__noinline int move_window(Walk *walk, uint64_t low, uint64_t high)
{
    if (!walk)
        return false;
    uint64_t start = low & -(uint64_t)CACHE_LINE;
    if (high <= walk->last_top && walk->last_top - start <= WINDOW_SIZE) {
        if (fill_window(walk, start, walk->last_top))
            return true;
        walk->last_top = 0;
    }
    return fill_window(walk, start, (high + SMALLEST_PAGE - 1) & -(uint64_t)SMALLEST_PAGE);
}

/* Brings so many bytes into the window. */
static __always_inline bool load_words(Walk *walk, uint64_t address, uint64_t size)
{
    uint64_t offset = address - walk->window_start;
    return address >= walk->floor && address % WORD == 0 &&
           ((offset < walk->window_size && offset + size <= walk->window_size) ||
            move_window(walk, address, address + size));
}

static __always_inline uint64_t loaded_word(const Walk *walk, uint64_t address)
{
    return walk->window[opaque((address - walk->window_start) / WORD) % (WINDOW_SIZE / WORD)];
}

static __always_inline bool read_word(Walk *walk, uint64_t address, uint64_t *value)
{
    if (!load_words(walk, address, WORD))
        return false;
    *value = loaded_word(walk, address);
    return true;
}

/* False if the slot is on the stack and cannot be read. */
static __always_inline bool restore_register(Walk *walk, uint64_t number, uint64_t slot)
{
    if (slot < walk->floor) {
        /* In a leaf it has been popped. */
        if (walk->is_return)
            walk->known &= ~register_bit(number);
        return true;
    }
    walk->known |= register_bit(number);
    return read_word(walk, slot, register_at(walk, number));
}

static __always_inline void return_to(Walk *walk, uint64_t return_address)
{
    if (CPU.link_register != CPU_NO_REGISTER)
        walk->known &= ~register_bit(CPU.link_register);
    walk->is_return = true;
    *register_at(walk, CPU.pc_register) = return_address & CPU.code_mask;
}

static __always_inline int enter_caller(Walk *walk, uint64_t return_address, uint64_t callee_stack)
{
    uint64_t stack = *register_at(walk, CPU.stack_register);
    if (stack < callee_stack || (stack == callee_stack && walk->is_return))
        return UNWIND_END_BAD_FRAME;
    if (return_address == 0)
        return walk->is_return ? UNWIND_END_WHOLE : UNWIND_END_BAD_FRAME;
    return_to(walk, return_address);
    return GO_ON;
}

static __always_inline int find_cfa(Walk *walk, const KernelRule *held, uint64_t *cfa)
{
    const UnwindRule *rule = &held->rule;
    if (!knows(walk, rule->cfa_register)) {
        *cfa = *register_at(walk, CPU.frame_register) - (uint64_t)(rule->return_offset - WORD);
        bool is_by_record = rule->cfa_register == CPU.stack_register && held->has_frame_record &&
                            knows(walk, CPU.frame_register);
        return is_by_record ? GO_ON : UNWIND_END_BAD_FRAME;
    }
    *cfa = *register_at(walk, rule->cfa_register) + (uint64_t)rule->cfa_offset;
    if (rule->kind == UNWIND_RULE_INDIRECT && !read_word(walk, *cfa, cfa))
        return TAKE_COPY;
    if (rule->kind == UNWIND_RULE_PLT &&
        *register_at(walk, CPU.pc_register) % UNWIND_PLT_STUB_SIZE >= rule->plt_threshold)
        *cfa += WORD;
    if (rule->kind == UNWIND_RULE_CLONE && knows(walk, CPU.result_register) &&
        *register_at(walk, CPU.result_register) == 0)
        return UNWIND_END_WHOLE;
    return GO_ON;
}

static __always_inline bool restore_registers(Walk *walk, const KernelRule *held, uint64_t base)
{
    for (int i = 0; i < UNWIND_RULE_SLOTS && i < held->saved_count; i++) {
        if (!restore_register(walk, held->saved_numbers[i], base + (uint64_t)held->rule.slots[i]))
            return false;
    }
    return true;
}

__noinline int step_by_slots(Walk *walk, const KernelRule *held)
{
    if (!walk || !held)
        return TAKE_COPY;
    const UnwindRule *rule = &held->rule;
    uint64_t cfa;
    int end = find_cfa(walk, held, &cfa);
    if (end != GO_ON)
        return end;
    uint64_t callee_stack = *register_at(walk, CPU.stack_register);

    uint64_t return_address;
    if (rule->return_register == CPU_NO_REGISTER) {
        if (!read_word(walk, cfa + (uint64_t)rule->return_offset, &return_address))
            return TAKE_COPY;
    } else if (knows(walk, rule->return_register)) {
        return_address = *register_at(walk, rule->return_register);
    } else {
        return UNWIND_END_BAD_FRAME;
    }

    uint64_t base = cfa;
    if (rule->slots_follow_frame_register) {
        if (!knows(walk, CPU.frame_register))
            return UNWIND_END_BAD_FRAME;
        base = *register_at(walk, CPU.frame_register);
    }
    *register_at(walk, CPU.stack_register) = cfa;
    walk->known |= register_bit(CPU.stack_register);
    if (!restore_registers(walk, held, base))
        return TAKE_COPY;
    return enter_caller(walk, return_address, callee_stack);
}

__noinline int step_by_signal_context(Walk *walk, const KernelRule *held)
{
    if (!walk || !held)
        return TAKE_COPY;
    if (!knows(walk, held->rule.cfa_register))
        return UNWIND_END_BAD_FRAME;
    uint64_t context =
        *register_at(walk, held->rule.cfa_register) + (uint64_t)held->rule.cfa_offset;
    /* The code that was interrupted may have been on another stack, anywhere in memory. */
    walk->floor = 0;
    for (int number = 0; number < CPU_REGISTER_LIMIT && number < CPU.register_count; number++) {
        if (!restore_register(walk, number, context + (uint64_t)CPU.context_slots[number] * WORD))
            return TAKE_COPY;
    }
    walk->is_return = false;
    return GO_ON;
}

__noinline int step_by_frame_pointer(Walk *walk)
{
    if (!walk)
        return TAKE_COPY;
    uint64_t record = *register_at(walk, CPU.frame_register);
    uint64_t callee_stack = *register_at(walk, CPU.stack_register);
    if (!knows(walk, CPU.frame_register) || record - callee_stack > UNWIND_FRAME_SIZE_LIMIT ||
        record % WORD)
        return UNWIND_END_NO_RULE;
    uint64_t return_address;
    if (!read_word(walk, record, register_at(walk, CPU.frame_register)) ||
        !read_word(walk, record + WORD, &return_address))
        return TAKE_COPY;
    if (return_address == 0)
        return UNWIND_END_NO_RULE;
    *register_at(walk, CPU.stack_register) = record + 2 * WORD;
    walk->known = register_bit(CPU.pc_register) | register_bit(CPU.frame_register);
    if (!CPU.frame_record_floats)
        walk->known |= register_bit(CPU.stack_register);
    return enter_caller(walk, return_address, callee_stack);
}

static __always_inline bool step_quickly(Walk *walk, const KernelRule *held)
{
    const UnwindRule *rule = &held->rule;
    if (!held->is_quick || !knows(walk, rule->cfa_register))
        return false;
    uint64_t cfa = *register_at(walk, rule->cfa_register) + (uint64_t)rule->cfa_offset;
    uint64_t *stack = register_at(walk, CPU.stack_register);
    uint64_t span = (uint64_t)rule->span * WORD;
    if (cfa <= *stack || !load_words(walk, cfa - span, span))
        return false;
    uint64_t return_address = loaded_word(walk, cfa + (uint64_t)rule->return_offset);
    if (return_address == 0)
        return false;
    *stack = cfa;
#pragma unroll
    for (int i = 0; i < UNWIND_RULE_SLOTS; i++) {
        if (i >= held->saved_count)
            break;
        *register_at(walk, held->saved_numbers[i]) =
            loaded_word(walk, cfa + (uint64_t)rule->slots[i]);
    }
    walk->known |= rule->saved | register_bit(CPU.stack_register);
    return_to(walk, return_address);
    return true;
}

static __always_inline int step(Walk *walk, const KernelRule *held)
{
    if (step_quickly(walk, held))
        return GO_ON;
    uint8_t kind = held->rule.kind;
    if (kind >= UNWIND_RULE_OFFSET && kind <= UNWIND_RULE_CLONE)
        return step_by_slots(walk, held);
    switch (kind) {
    case UNWIND_RULE_OUTERMOST:
        return UNWIND_END_WHOLE;
    case UNWIND_RULE_SIGNAL:
        return step_by_signal_context(walk, held);
    case UNWIND_RULE_FRAME_POINTER:
        return step_by_frame_pointer(walk);
    case UNWIND_RULE_OTHER_STACK:
        return UNWIND_END_NOT_COPIED;
    default:
        return UNWIND_END_BAD_FRAME;
    }
}
