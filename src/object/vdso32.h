/* The vDSO of 32-bit processes, which a 64-bit one can get only from their memory. */
#pragma once

#include "object/elf_file.h"

/* NULL if the process has gone, is not 32-bit any more, or may not be read. */
ElfFile *vdso32_read(int32_t pid);
