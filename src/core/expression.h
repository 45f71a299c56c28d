/* DWARF expressions, as far as CFI may use them. */
#pragma once

#include "core/unwind_state.h"

/* `initial`, unless NULL, is on the stack at the start. It returns false and sets `end` if the
 * expression is corrupt or endless, or needs a register or memory that the state lacks. */
bool expression_evaluate(Cursor code, const UnwindState *state, const uint64_t *initial,
                         uint64_t *result, UnwindEnd *end);
