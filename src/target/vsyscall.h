/* x86-64's vsyscall page: three entry points at fixed addresses in the kernel's half, which old
 * programs call. No map record reports it, and today's kernels list no names for it. */
#pragma once

#include "core/unwind_rule.h"
#include "object/object.h"

bool vsyscall_contains(uint64_t address);

/* Both fail for an address that is no entry point. */
bool vsyscall_find_symbol(uint64_t address, Symbol *symbol);
const UnwindRule *vsyscall_rule(uint64_t address);
