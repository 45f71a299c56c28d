/* ELF files that are compressed whole, as kernel modules and MiniDebugInfo are. */
#pragma once

#include "object/elf_file.h"

/* NULL unless `packed` is ELF in xz, zstd or gzip form, and at most 256 MiB when unpacked. */
ElfFile *compressed_elf_unpack(Cursor packed);

/* As elf_file_open(), but the file may also be compressed, and then the result has no path. */
ElfFile *compressed_elf_open(const char *path);
