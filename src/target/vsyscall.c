#include "target/vsyscall.h"

#define PAGE_START UINT64_C(0xffffffffff600000)

enum {
    PAGE_LENGTH = 4096,
    ENTRY_SPACING = 1024,
    DWARF_RSP = 7,
};

static const char *const entry_names[] = {"vsyscall_gettimeofday", "vsyscall_time",
                                          "vsyscall_getcpu"};

bool vsyscall_contains(uint64_t address)
{
    return address - PAGE_START < PAGE_LENGTH;
}

static const char *entry_name(uint64_t address)
{
    uint64_t index = (address - PAGE_START) / ENTRY_SPACING;
    return address % ENTRY_SPACING == 0 && index < G_N_ELEMENTS(entry_names) ? entry_names[index]
                                                                             : NULL;
}

bool vsyscall_find_symbol(uint64_t address, Symbol *symbol)
{
    *symbol = (Symbol){.offset = address, .size = 1, .name = entry_name(address)};
    return symbol->name != NULL;
}

const UnwindRule *vsyscall_rule(uint64_t address)
{
    static const UnwindRule just_called = {
        .kind = UNWIND_RULE_OFFSET,
        .cfa_register = DWARF_RSP,
        .cfa_offset = 8,
        .return_register = CPU_NO_REGISTER,
        .return_offset = -8,
    };
    return entry_name(address) ? &just_called : NULL;
}
