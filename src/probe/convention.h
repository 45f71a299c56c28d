/* Calling conventions: where a function finds its parameters, and where it leaves its result. */
#pragma once

#include "core/cpu.h"
#include "probe/storage.h"

/* Where the parameter called `name` is at the function's first instruction. */
Storage convention_parameter(const Cpu *cpu, Dwarf_Die *function, const char *name);

/* Where the result is at its last. */
Storage convention_result(const Cpu *cpu, Dwarf_Die *function);

/* Whether a function must give the register back as it found it, so that no parameter comes in it.
 */
bool convention_preserves(const Cpu *cpu, unsigned number);
