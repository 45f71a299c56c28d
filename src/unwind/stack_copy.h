/* Unwinding a user stack from the registers and the copy of it that the kernel took. */
#pragma once

#include "core/cpu.h"
#include "target/address_space.h"
#include "target/jit.h"
#include "unwind/stack.h"

typedef struct {
    const Cpu *cpu;         /* The kernel's. */
    bool is_32_bit;         /* The process's ABI, which may be narrower than the kernel's. */
    bool swap;              /* Registers and stack are in the opposite byte order to the host's. */
    uint64_t register_mask; /* The event's `sample_regs_user`. */
    const uint8_t *registers; /* One 64-bit word for each bit of the mask. */
    const uint8_t *bytes;     /* The stack, from the stack pointer upwards. */
    size_t size;
    JitImage *jit; /* The process's generated code, or NULL. */
    uint64_t time;
} StackCopy;

/* Holds one thread's caches. It must not be used after the objects that it has met are freed. */
typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(void);
void unwinder_free(Unwinder *unwinder);

/* Call it when any object has been freed. */
void unwinder_forget(Unwinder *unwinder);

/* Appends the user frames to those that `stack` already has, and sets its `end`. */
void unwinder_walk(Unwinder *unwinder, const StackCopy *copy, AddressSpace *space, Stack *stack);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unwinder, unwinder_free)
