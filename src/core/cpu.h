/* A CPU as data. Analysis picks its descriptor from the recording, never from the host.
 *
 * Registers go by their DWARF numbers. Where DWARF has none for the program counter, it takes the
 * last one here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    CPU_REGISTER_LIMIT = 33,
    CPU_NO_REGISTER = 0xff,
};

typedef struct Cpu Cpu;

struct Cpu {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;
    /* The `sample_regs_user` mask that asks the kernel for all that unwinding needs. */
    uint64_t sample_registers;
    const Cpu *narrow; /* What a 32-bit process runs on under this kernel; NULL if unknown. */

    uint8_t register_count;
    uint8_t pc_register;
    uint8_t stack_register;
    uint8_t frame_register;  /* CPU_NO_REGISTER where the ABI has no chain of frames. */
    uint8_t link_register;   /* CPU_NO_REGISTER where a call pushes its return address. */
    uint8_t result_register; /* What a system call returns in. */
    /* Each register's bit in `sample_regs_user`. */
    uint8_t sample_bits[CPU_REGISTER_LIMIT];
    /* Where the kernel's signal context holds each register, in words from the first one. */
    uint8_t context_slots[CPU_REGISTER_LIMIT];

    uint8_t cfa_bias; /* How far the canonical frame address is above the caller's stack pointer. */
    /* The frame pointer may point anywhere in its frame, so it does not give the frame's end. */
    bool frame_record_floats;
    uint64_t code_mask; /* The bits of a return address that are not its signature. */
};

/* The descriptor for a machine name as uname(2) gives it, or NULL if sonde cannot unwind it. */
const Cpu *cpu_find(const char *machine);

/* The same for an ELF file's `e_machine` and the word size of its class. */
const Cpu *cpu_find_elf(uint16_t elf_machine, unsigned word_size);

/* `value` as a register of this CPU would hold it. */
static inline uint64_t cpu_word(const Cpu *cpu, uint64_t value)
{
    return cpu->word_size == 4 ? (uint32_t)value : value;
}
