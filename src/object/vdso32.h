/* The vDSO of 32-bit processes, which a 64-bit one can get only from their memory. */
#pragma once

#include "object/elf_file.h"

/* If that process has gone or may not be read, a tiny one is started to stand in for it. NULL if
 * that fails too. */
ElfFile *vdso32_read(int32_t pid);
