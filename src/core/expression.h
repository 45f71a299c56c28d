/* DWARF expressions, as far as CFI may use them. */
#pragma once

#include "core/unwind_state.h"

typedef enum {
    EXPRESSION_OK,
    EXPRESSION_OUTSIDE_WINDOW,
    EXPRESSION_INVALID, /* It is corrupt or endless, or needs a register that is not known. */
} ExpressionStatus;

/* `initial`, unless NULL, is on the stack at the start. */
ExpressionStatus expression_evaluate(Cursor code, const UnwindState *state, const uint64_t *initial,
                                     uint64_t *result);
