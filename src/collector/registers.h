/* All that the collector knows of any one CPU: how to read its own registers, and where a signal's
 * context and a jmp_buf keep them. HOST_MACHINE is EM_NONE where it cannot unwind. */
#pragma once

#include "core/unwind_state.h"

#include <elf.h>
#include <setjmp.h>

/* `registers_capture` stores the program counter and the registers that a call preserves, by their
 * DWARF numbers, and returns a bit for each. A 32-bit CPU leaves the upper halves as they are. */
#define CAPTURE static inline __attribute__((always_inline)) uint64_t

/* `registers_jump_target` gives the stack pointer in a jmp_buf, which libc scrambles with a secret
 * of the process's, or 0. */
#define JUMP_TARGET static inline uintptr_t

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

JUMP_TARGET registers_jump_target(const uintptr_t *place)
{
    uintptr_t secret;
    __asm__("mov %%fs:0x30, %0" : "=r"(secret));
    return (place[6] >> 17 | place[6] << 47) ^ secret;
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

JUMP_TARGET registers_jump_target(const uintptr_t *place)
{
    uintptr_t secret;
    __asm__("mov %%gs:0x18, %0" : "=r"(secret));
    return (place[4] >> 9 | place[4] << 23) ^ secret;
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

JUMP_TARGET registers_jump_target(const uintptr_t *place)
{
    /* The secret is private to libc, but shows in a jmp_buf whose stack pointer is known. */
    jmp_buf own;
    (void)_setjmp(own);
    uintptr_t pointer;
    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return place[13] ^ (uintptr_t)own->__jmpbuf[13] ^ pointer;
}

#else

#define HOST_MACHINE EM_NONE
#define CONTEXT_REGISTERS(context) ((const uintptr_t *)(context))

CAPTURE registers_capture(uint64_t *registers)
{
    return 0;
}

JUMP_TARGET registers_jump_target(const uintptr_t *place)
{
    return 0;
}

#endif
