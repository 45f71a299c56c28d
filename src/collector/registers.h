/* All that the collector knows of any one CPU: how to read its own registers, and where a signal's
 * context keeps them. HOST_MACHINE is EM_NONE where it cannot unwind. */
#pragma once

#include "core/unwind_state.h"

#include <elf.h>

/* `registers_capture` stores the program counter and the registers that a call preserves, by their
 * DWARF numbers, and returns a bit for each. A 32-bit CPU leaves the upper halves as they are. */
#define CAPTURE static inline __attribute__((always_inline)) uint64_t

#if defined(__x86_64__)

#define HOST_MACHINE EM_X86_64
#define CONTEXT_REGISTERS(context) ((const uintptr_t *)(context)->uc_mcontext.gregs)

CAPTURE registers_capture(uint64_t *registers)
{
    __asm__ volatile("mov %%rbx, 3*8(%0); mov %%rbp, 6*8(%0); mov %%rsp, 7*8(%0);"
                     "mov %%r12, 12*8(%0); mov %%r13, 13*8(%0); mov %%r14, 14*8(%0);"
                     "mov %%r15, 15*8(%0); lea 0(%%rip), %%rax; mov %%rax, 16*8(%0)"
                     :
                     : "D"(registers)
                     : "rax", "memory");
    return 0x1f0c8;
}

#elif defined(__i386__)

#define HOST_MACHINE EM_386
#define CONTEXT_REGISTERS(context) ((const uintptr_t *)(context)->uc_mcontext.gregs + REG_EDI)

CAPTURE registers_capture(uint64_t *registers)
{
    __asm__ volatile("mov %%ebx, 3*8(%0); mov %%esp, 4*8(%0); mov %%ebp, 5*8(%0);"
                     "mov %%esi, 6*8(%0); mov %%edi, 7*8(%0); call 1f; 1: popl 8*8(%0)"
                     :
                     : "a"(registers)
                     : "memory");
    return 0x1f8;
}

#elif defined(__aarch64__)

#define HOST_MACHINE EM_AARCH64
#define CONTEXT_REGISTERS(context) ((const uintptr_t *)(context)->uc_mcontext.regs)

CAPTURE registers_capture(uint64_t *registers)
{
    __asm__ volatile("stp x19, x20, [%0, 19*8]\n stp x21, x22, [%0, 21*8]\n"
                     "stp x23, x24, [%0, 23*8]\n stp x25, x26, [%0, 25*8]\n"
                     "stp x27, x28, [%0, 27*8]\n stp x29, x30, [%0, 29*8]\n"
                     "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(registers)
                     : "x16", "x17", "memory");
    return 0x1fff80000;
}

#else

#define HOST_MACHINE EM_NONE
#define CONTEXT_REGISTERS(context) ((const uintptr_t *)(context))

CAPTURE registers_capture(uint64_t *registers)
{
    return 0;
}

#endif
