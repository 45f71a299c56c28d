/* The registers that a probe can fetch, by the kernel's names for them. */
#pragma once

#include "core/cpu.h"

#include <glib.h>

/* For a DWARF number, as in "di". NULL for a vector or floating-point register. */
const char *register_name(const Cpu *cpu, unsigned number);

bool registers_are_known(const Cpu *cpu);

/* A fetch in the kernel's syntax, with its registers checked, and with %rdi, %edi and the like
 * spelled as the kernel needs. Free it with g_free. */
char *registers_respell(const Cpu *cpu, const char *fetch, GError **error);
