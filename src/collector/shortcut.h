/* The quick way up a stack. Nearly every frame needs only the stack pointer, the frame pointer and
 * three offsets, and is called from the same place as last time. Guessing that place lets the CPU
 * fetch the next rule before it has the return address. */
#pragma once

#include "collector/rules.h"
#include "core/message.h"
#include "core/unwind_state.h"

enum {
    SHORTCUT_BITS = 14,
    SHORTCUT_SPAN = 1024, /* How far below the CFA a word that is read may lie. */
};

typedef struct Shortcut {
    _Alignas(32) uintptr_t pc;
    struct Shortcut *last_caller;
    uint32_t epoch;
    int32_t cfa_offset;
    int16_t return_offset;
    int16_t frame_offset; /* 0 if the frame pointer is not saved. */
    uint8_t kind;
    bool is_shown;
} Shortcut;

typedef struct {
    Shortcut slots[1 << SHORTCUT_BITS];
} Shortcuts;

#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_frame(uint64_t hash, uint64_t frame)
{
    return ((hash << 29 | hash >> 35) ^ frame) * GOLDEN;
}

#pragma GCC visibility push(hidden)

/* Fills in the stack's frames, depth and end, and their hash. False if some frame is unusual or
 * outside the state's window. The state's program counter counts as a return address. */
bool shortcuts_walk(Shortcuts *shortcuts, const UnwindState *state, uint32_t epoch,
                    RuleScratch *scratch, StackMessage *stack, uint64_t *hash);

#pragma GCC visibility pop
