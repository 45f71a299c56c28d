/* The vDSO of processes of another width than sonde's, which it can get only from their memory. */
#pragma once

#include "object/elf_file.h"

/* If that process has gone or may not be read, a tiny one is started to stand in for it. NULL if
 * that fails too. */
ElfFile *vdso_read_narrow(int32_t pid);

/* Whether sonde is a 32-bit program under a 64-bit kernel. */
bool vdso_own_is_narrow(void);

/* NULL if the process has gone or may not be read. */
ElfFile *vdso_read_wide(int32_t pid);
