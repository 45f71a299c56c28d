/* Finds the files of an object, and accepts only those whose identity matches.
 * Each function returns a file that the caller frees, or NULL. */
#pragma once

#include "object/debuginfod.h"
#include "object/elf_file.h"
#include "object/object.h"

/* `fingerprint` is the expected one and `pid` a process that maps the object; either may be 0. */
ElfFile *locate_binary(const ObjectKey *key, uint64_t fingerprint, int32_t pid,
                       const ObjectStoreOptions *options);

/* The separate debug file of the binary that ran as `path`. */
ElfFile *locate_debug_file(const ElfFile *binary, const char *path, const Search *search);

/* The file of shared DWARF that dwz left `file` pointing to, for the binary that ran as `path`. */
ElfFile *locate_shared_dwarf(const ElfFile *file, const char *path, const Search *search);

/* The symbols that the binary carries compressed, as MiniDebugInfo. */
ElfFile *locate_embedded_symbols(const ElfFile *binary);

/* The file with that build id from a debuginfod server, for the object that ran as `name`. */
ElfFile *locate_download(const Search *search, DebuginfodKind kind, const BuildId *id,
                         const char *name);
