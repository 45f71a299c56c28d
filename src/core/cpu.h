/* A CPU as data. Analysis picks its descriptor from the recording, never from the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;
    /* The `sample_regs_user` mask that asks the kernel for all that unwinding needs. */
    uint64_t sample_registers;
} Cpu;

/* The descriptor for a machine name as uname(2) gives it, or NULL if sonde cannot unwind it. */
const Cpu *cpu_find(const char *machine);
