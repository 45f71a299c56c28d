#include "core/unwind_step.h"

#include "core/expression.h"

/* What the functions here return when the unwind does not end. */
#define GO_ON UNWIND_END_UNKNOWN

static inline bool read_word(const UnwindState *state, uint64_t address, uint64_t *value)
{
    return stack_window_read(&state->window, address, state->cpu->word_size, value);
}

/* Compilers do not say when an epilogue pops a register. Its slot is then below the stack pointer,
 * where a copy does not reach, and the register already holds what the caller had. */
static inline bool was_popped(const UnwindState *state, uint64_t slot)
{
    return slot < state->window.start && !state->is_return;
}

static inline void restore_register(UnwindState *state, unsigned number, uint64_t slot)
{
    if (read_word(state, slot, &state->registers[number]))
        state->known |= register_bit(number);
    else if (!was_popped(state, slot))
        state->known &= ~register_bit(number);
}

/* Ends a step whose other registers are done. */
static inline UnwindEnd enter_caller(UnwindState *state, uint64_t return_address,
                                     uint64_t callee_stack)
{
    const Cpu *cpu = state->cpu;
    uint64_t stack = state->registers[cpu->stack_register];
    /* Only a frame that has made no call can be empty, so no unwind goes round in circles. */
    if (stack < callee_stack || (stack == callee_stack && state->is_return))
        return UNWIND_END_BAD_FRAME;
    /* Some runtimes end a stack with a null return address. Away from a call, where hand-written
     * CFI is often wrong, it is more likely to be a stray zero. */
    if (return_address == 0)
        return state->is_return ? UNWIND_END_WHOLE : UNWIND_END_BAD_FRAME;
    unwind_state_return_to(state, return_address);
    return GO_ON;
}

/* After a step by a frame record that floats, the stack pointer is lost. The frame pointer then
 * points at this frame's record, and the rule says how far that is from the CFA. */
static bool find_cfa_by_record(const UnwindRule *rule, const UnwindState *state, uint64_t *cfa)
{
    const Cpu *cpu = state->cpu;
    unsigned frame = cpu->frame_register;
    if (rule->cfa_register != cpu->stack_register || !unwind_state_knows(state, frame) ||
        !(rule->saved >> frame & 1) || rule->slots_follow_frame_register)
        return false;
    int16_t record = rule->slots[__builtin_popcountll(rule->saved & (register_bit(frame) - 1))];
    *cfa = state->registers[frame] - (uint64_t)record;
    return rule->return_offset == record + cpu->word_size;
}

static inline UnwindEnd find_cfa(const UnwindRule *rule, const UnwindState *state, uint64_t *cfa)
{
    const Cpu *cpu = state->cpu;
    if (!unwind_state_knows(state, rule->cfa_register))
        return find_cfa_by_record(rule, state, cfa) ? GO_ON : UNWIND_END_BAD_FRAME;
    *cfa = state->registers[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (rule->kind == UNWIND_RULE_INDIRECT && !read_word(state, *cfa, cfa))
        return stack_window_miss(&state->window, *cfa);
    if (rule->kind == UNWIND_RULE_PLT &&
        state->registers[cpu->pc_register] % UNWIND_PLT_STUB_SIZE >= rule->plt_threshold)
        *cfa += cpu->word_size;
    if (rule->kind == UNWIND_RULE_CLONE && unwind_state_knows(state, cpu->result_register) &&
        state->registers[cpu->result_register] == 0)
        return UNWIND_END_WHOLE;
    return GO_ON;
}

static inline UnwindEnd step_by_slots(const UnwindRule *rule, UnwindState *state)
{
    const Cpu *cpu = state->cpu;
    uint64_t cfa;
    UnwindEnd end = find_cfa(rule, state, &cfa);
    if (end != GO_ON)
        return end;
    uint64_t callee_stack = state->registers[cpu->stack_register];

    uint64_t return_address;
    if (rule->return_register == CPU_NO_REGISTER) {
        if (!read_word(state, cfa + (uint64_t)rule->return_offset, &return_address))
            return cfa < callee_stack ? UNWIND_END_BAD_FRAME
                                      : stack_window_miss(&state->window, cfa);
    } else if (unwind_state_knows(state, rule->return_register)) {
        return_address = state->registers[rule->return_register];
    } else {
        return UNWIND_END_BAD_FRAME;
    }

    uint64_t base = cfa;
    if (rule->slots_follow_frame_register) {
        if (!unwind_state_knows(state, cpu->frame_register))
            return UNWIND_END_BAD_FRAME;
        base = state->registers[cpu->frame_register];
    }
    state->registers[cpu->stack_register] = cfa - cpu->cfa_bias;
    state->known |= register_bit(cpu->stack_register);
    const int16_t *slot = rule->slots;
    for (uint32_t saved = rule->saved; saved; saved &= saved - 1)
        restore_register(state, (unsigned)__builtin_ctz(saved), base + (uint64_t)*slot++);
    return enter_caller(state, return_address, callee_stack);
}

static UnwindEnd step_by_signal_context(const UnwindRule *rule, UnwindState *state)
{
    const Cpu *cpu = state->cpu;
    if (!unwind_state_knows(state, rule->cfa_register))
        return UNWIND_END_BAD_FRAME;
    uint64_t context = state->registers[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    for (unsigned number = 0; number < cpu->register_count; number++) {
        uint64_t slot = context + (uint64_t)cpu->context_slots[number] * cpu->word_size;
        if (!read_word(state, slot, &state->registers[number]))
            return stack_window_miss(&state->window, slot);
    }
    state->known = register_bit(cpu->register_count) - 1;
    state->is_return = false;
    return GO_ON;
}

static UnwindEnd step_by_frame_pointer(UnwindState *state)
{
    const Cpu *cpu = state->cpu;
    if (!unwind_state_knows(state, cpu->frame_register))
        return UNWIND_END_NO_RULE;
    uint64_t record = state->registers[cpu->frame_register];
    uint64_t callee_stack = state->registers[cpu->stack_register];
    if (record - callee_stack > UNWIND_FRAME_SIZE_LIMIT || (record & (cpu->word_size - 1U)))
        return UNWIND_END_NO_RULE;
    uint64_t return_address;
    if (!read_word(state, record, &state->registers[cpu->frame_register]) ||
        !read_word(state, record + cpu->word_size, &return_address))
        return stack_window_miss(&state->window, record);
    if (return_address == 0)
        return UNWIND_END_NO_RULE;
    state->registers[cpu->stack_register] = record + (uint64_t)2 * cpu->word_size;
    state->known = register_bit(cpu->pc_register) | register_bit(cpu->frame_register);
    if (!cpu->frame_record_floats)
        state->known |= register_bit(cpu->stack_register);
    return enter_caller(state, return_address, callee_stack);
}

static UnwindEnd evaluate(const CfiRow *row, int32_t operand, const UnwindState *state,
                          const uint64_t *cfa, uint64_t *value)
{
    UnwindEnd end = GO_ON;
    expression_evaluate(cfi_row_expression(row, operand), state, cfa, value, &end);
    return end;
}

static UnwindEnd copy_register(const UnwindState *state, uint64_t number, uint64_t *value)
{
    if (!unwind_state_knows(state, number))
        return UNWIND_END_BAD_FRAME;
    *value = state->registers[number];
    return GO_ON;
}

static UnwindEnd interpret_column(const CfiRow *row, unsigned number, const UnwindState *state,
                                  uint64_t cfa, uint64_t *value)
{
    CfiColumn column = row->columns[number];
    if (column.kind == CFI_UNDEFINED)
        return UNWIND_END_BAD_FRAME;
    if (column.kind == CFI_SAME)
        return copy_register(state, number, value);
    if (column.kind == CFI_IN_REGISTER)
        return copy_register(state, (uint64_t)column.operand, value);

    *value = cpu_word(state->cpu, cfa + (uint64_t)column.operand);
    if (column.kind == CFI_AT_EXPRESSION || column.kind == CFI_IS_EXPRESSION) {
        UnwindEnd end = evaluate(row, column.operand, state, &cfa, value);
        if (end != GO_ON)
            return end;
    }
    if (column.kind == CFI_IS_OFFSET || column.kind == CFI_IS_EXPRESSION ||
        read_word(state, *value, value))
        return GO_ON;
    if (was_popped(state, *value) && number != row->return_column)
        return copy_register(state, number, value);
    return stack_window_miss(&state->window, *value);
}

static UnwindEnd interpret_cfa(const CfiRow *row, const UnwindState *state, uint64_t *cfa)
{
    if (row->cfa_expression)
        return evaluate(row, row->cfa_expression, state, NULL, cfa);
    if (!unwind_state_knows(state, row->cfa_register))
        return UNWIND_END_BAD_FRAME;
    *cfa = state->registers[row->cfa_register] + (uint64_t)row->cfa_offset;
    return GO_ON;
}

static __attribute__((noinline)) UnwindEnd step_by_row(const CfiRow *row, UnwindState *state)
{
    const Cpu *cpu = state->cpu;
    const UnwindState callee = *state;
    uint64_t cfa = 0;
    uint64_t return_address = 0;
    UnwindEnd end = interpret_cfa(row, &callee, &cfa);
    if (end == GO_ON)
        end = interpret_column(row, row->return_column, &callee, cfa, &return_address);
    if (end != GO_ON)
        return end;
    if (row->return_column == cpu->pc_register && row->columns[row->return_column].kind == CFI_SAME)
        return UNWIND_END_BAD_FRAME;

    state->known = register_bit(cpu->pc_register);
    for (unsigned number = 0; number < cpu->register_count; number++) {
        if (interpret_column(row, number, &callee, cfa, &state->registers[number]) == GO_ON)
            state->known |= register_bit(number);
    }
    if (row->columns[cpu->stack_register].kind == CFI_SAME) {
        state->registers[cpu->stack_register] = cfa - cpu->cfa_bias;
        state->known |= register_bit(cpu->stack_register);
    }
    if (!row->is_signal_frame)
        return enter_caller(state, return_address, callee.registers[cpu->stack_register]);
    state->registers[cpu->pc_register] = return_address;
    state->is_return = false;
    return GO_ON;
}

static inline UnwindEnd step(const UnwindRule *rule, UnwindState *state)
{
    if (rule->kind >= UNWIND_RULE_OFFSET && rule->kind <= UNWIND_RULE_CLONE)
        return step_by_slots(rule, state);
    switch (rule->kind) {
    case UNWIND_RULE_OUTERMOST:
        return UNWIND_END_WHOLE;
    case UNWIND_RULE_SIGNAL:
        return step_by_signal_context(rule, state);
    case UNWIND_RULE_FRAME_POINTER:
        return step_by_frame_pointer(state);
    case UNWIND_RULE_GENERAL:
        return step_by_row(rule->row, state);
    case UNWIND_RULE_OTHER_STACK:
        return UNWIND_END_NOT_COPIED;
    default:
        return UNWIND_END_BAD_FRAME;
    }
}

bool unwind_step_slowly(const UnwindRule *rule, UnwindState *state, UnwindEnd *end)
{
    *end = step(rule, state);
    return *end == GO_ON;
}
