/* The step from a frame to its caller. It allocates nothing, takes no lock and reads only the
 * state's window, so it is safe in a signal handler whatever the rule and the registers hold. */
#pragma once

#include "core/unwind_end.h"
#include "core/unwind_rule.h"
#include "core/unwind_state.h"

/* Turns `state` into the caller's, by the rule for its program counter. Without a caller to go to,
 * it returns false and sets `end`; the state is then of no more use. */
bool unwind_step(const UnwindRule *rule, UnwindState *state, UnwindEnd *end);
