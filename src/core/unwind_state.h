/* What an unwind knows of a thread: the registers of one frame, and a window on its stack. */
#pragma once

#include "core/cpu.h"
#include "core/cursor.h"
#include "core/unwind_end.h"

enum {
    RED_ZONE_SIZE = 128, /* How far below its stack pointer x86-64 code may keep data. */
};

/* The memory at run-time addresses [start, start + size). It may be a copy or the stack itself. */
typedef struct {
    const uint8_t *bytes;
    uint64_t start;
    uint64_t size;
    bool swap;
} StackWindow;

typedef struct {
    const Cpu *cpu;
    StackWindow window;
    /* A bit for each register whose value is known. The program counter always is. The stack
     * pointer, when it is not, holds a lower bound. */
    uint64_t known;
    /* The program counter is a return address: the frame is in the call that precedes it. */
    bool is_return;
    uint64_t registers[CPU_REGISTER_LIMIT];
} UnwindState;

static inline uint64_t register_bit(unsigned number)
{
    return UINT64_C(1) << number;
}

/* `number` may be anything. */
static inline bool unwind_state_knows(const UnwindState *state, uint64_t number)
{
    return number < CPU_REGISTER_LIMIT && (state->known >> number & 1);
}

/* Places the frame in a call, which has overwritten any link register. */
static inline void unwind_state_return_to(UnwindState *state, uint64_t return_address)
{
    const Cpu *cpu = state->cpu;
    if (cpu->link_register != CPU_NO_REGISTER)
        state->known &= ~register_bit(cpu->link_register);
    state->is_return = true;
    state->registers[cpu->pc_register] = return_address & cpu->code_mask;
}

/* Reads a word of 4 or 8 bytes. False, with `value` untouched, if it is not in the window. */
static inline bool stack_window_read(const StackWindow *window, uint64_t address, unsigned size,
                                     uint64_t *value)
{
    uint64_t offset = address - window->start;
    if (__builtin_expect(offset >= window->size || window->size - offset < size, 0))
        return false;
    const uint8_t *bytes = window->bytes + offset;
    *value = size == 8 ? load_u64(bytes, window->swap) : load_u32(bytes, window->swap);
    return true;
}

/* Why an unwind ends that needs an address outside the window: whether a longer one might help. */
static inline UnwindEnd stack_window_miss(const StackWindow *window, uint64_t address)
{
    bool in_red_zone = address < window->start && window->start - address <= RED_ZONE_SIZE;
    return in_red_zone || window->size == 0 ? UNWIND_END_NOT_COPIED : UNWIND_END_STACK_COPY;
}
