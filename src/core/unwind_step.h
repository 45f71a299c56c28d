/* The step from a frame to its caller. It allocates nothing, takes no lock and reads only the
 * state's window, so it is safe in a signal handler whatever the rule and the registers hold. */
#pragma once

#include "core/unwind_end.h"
#include "core/unwind_rule.h"
#include "core/unwind_state.h"

/* As `unwind_step`, without its short cut. */
bool unwind_step_slowly(const UnwindRule *rule, UnwindState *state, UnwindEnd *end);

/* The usual step: a small frame, wholly in the window. False, with nothing changed, for any other.
 */
static inline bool unwind_step_quickly(const UnwindRule *rule, UnwindState *state)
{
    if (rule->kind != UNWIND_RULE_OFFSET || rule->span == 0 || state->window.swap ||
        !(state->known >> rule->cfa_register & 1))
        return false;
    const Cpu *cpu = state->cpu;
    uint64_t cfa = state->registers[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    uint64_t offset = cfa - state->window.start;
    if (offset > state->window.size || offset < rule->span * sizeof(uint64_t) ||
        cfa <= state->registers[cpu->stack_register])
        return false;
    const uint8_t *frame = state->window.bytes + offset;
    uint64_t return_address = load_u64(frame + rule->return_offset, false);
    if (return_address == 0)
        return false;

    state->registers[cpu->stack_register] = cfa;
    const int16_t *slot = rule->slots;
    for (uint32_t saved = rule->saved; saved; saved &= saved - 1)
        state->registers[__builtin_ctz(saved)] = load_u64(frame + *slot++, false);
    state->known |= rule->saved | register_bit(cpu->stack_register);
    unwind_state_return_to(state, return_address);
    return true;
}

/* Turns `state` into the caller's, by the rule for its program counter. Without a caller to go to,
 * it returns false and sets `end`; the state is then of no more use. */
static inline bool unwind_step(const UnwindRule *rule, UnwindState *state, UnwindEnd *end)
{
    return __builtin_expect(unwind_step_quickly(rule, state), 1) ||
           unwind_step_slowly(rule, state, end);
}
