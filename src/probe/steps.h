/* The instructions of a body, and how control passes between them. */
#pragma once

#include "probe/body.h"

#define NO_STEP G_MAXUINT

/* One instruction. */
typedef struct {
    uint64_t address;
    uint64_t target; /* Of a direct jump, or 0. */
    guint first_row; /* The rows at its address. The one before `end_row` covers it. */
    guint end_row;
    /* gcc may put markers before a label, where only the code that falls into it has run them. A
     * jump passes over the target's rows before this one. */
    guint landing_row;
    guint mnemonic; /* Hashed. */
    bool falls_through;
    bool has_effect; /* It is a call or a store. */
    bool is_padding;
    bool is_target;
    bool is_root; /* Control may come here from outside the function, or by a table. */
} Step;

/* Of Step, in order of address. Empty if the code cannot be read. */
const GArray *steps_of(Body *body);

/* The position of the step at `address`, or NO_STEP. */
guint steps_find(const GArray *steps, uint64_t address);

static inline Step *step_at(const GArray *steps, guint position)
{
    return &g_array_index(steps, Step, position);
}
