#include "core/cpu.h"

#include <elf.h>
#include <stddef.h>

/* eax, ecx, edx, ebx, esp, ebp, esi, edi, eip. */
static const Cpu cpu_i386 = {
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .sample_registers = 0x1ff,
    .narrow = &cpu_i386,
    .register_count = 9,
    .pc_register = 8,
    .stack_register = 4,
    .frame_register = 5,
    .link_register = CPU_NO_REGISTER,
    .result_register = 0,
    .sample_bits = {0, 2, 3, 1, 7, 6, 4, 5, 8},
    .context_slots = {7, 6, 5, 4, 3, 2, 1, 0, 10},
    .code_mask = UINT32_MAX,
};

/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip. */
static const Cpu cpu_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .sample_registers = 0xff01ff,
    .narrow = &cpu_i386,
    .register_count = 17,
    .pc_register = 16,
    .stack_register = 7,
    .frame_register = 6,
    .link_register = CPU_NO_REGISTER,
    .result_register = 0,
    .sample_bits = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
    .context_slots = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16},
    .code_mask = UINT64_MAX,
};

/* x0 to x30, sp, pc. */
static const Cpu cpu_arm64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .sample_registers = 0x1ffffffff,
    .register_count = 33,
    .pc_register = 32,
    .stack_register = 31,
    .frame_register = 29,
    .link_register = 30,
    .result_register = 0,
    .sample_bits = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    .context_slots = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                      17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    .frame_record_floats = true,
    .code_mask = (UINT64_C(1) << 48) - 1,
};

/* r0 to r15; f0, f2, f4, f6, f1, f3, f5, f7, f8, f10, f12, f14, f9, f11, f13, f15, where leaf
 * functions park general registers; the PSW's address. */
static const Cpu cpu_s390x = {
    .name = "s390x",
    .elf_machine = EM_S390,
    .word_size = 8,
    .sample_registers = 0x2ffffffff,
    .register_count = 33,
    .pc_register = 32,
    .stack_register = 15,
    .frame_register = CPU_NO_REGISTER,
    .link_register = 14,
    .result_register = 2,
    .sample_bits = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                    18, 20, 22, 17, 19, 21, 23, 24, 26, 28, 30, 25, 27, 29, 31, 33},
    .context_slots = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 26,
                      28, 30, 32, 27, 29, 31, 33, 34, 36, 38, 40, 35, 37, 39, 41, 0},
    .cfa_bias = 160,
    .code_mask = UINT64_MAX,
};

static const struct {
    const char *machine;
    const Cpu *cpu;
} machines[] = {
    {"x86_64", &cpu_x86_64}, {"aarch64", &cpu_arm64}, {"aarch64_be", &cpu_arm64},
    {"arm64", &cpu_arm64},   {"s390x", &cpu_s390x},   {"i386", &cpu_i386},
    {"i486", &cpu_i386},     {"i586", &cpu_i386},     {"i686", &cpu_i386},
};

static bool same_name(const char *first, const char *second)
{
    while (*first && *first == *second) {
        first++;
        second++;
    }
    return *first == *second;
}

const Cpu *cpu_find(const char *machine)
{
    for (size_t i = 0; machine && i < sizeof machines / sizeof *machines; i++) {
        if (same_name(machines[i].machine, machine))
            return machines[i].cpu;
    }
    return NULL;
}

const Cpu *cpu_find_elf(uint16_t elf_machine, unsigned word_size)
{
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        const Cpu *cpu = machines[i].cpu;
        if (cpu->elf_machine == elf_machine && cpu->word_size == word_size)
            return cpu;
    }
    return NULL;
}
