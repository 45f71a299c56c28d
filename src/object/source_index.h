/* Inlined calls and source lines from one file's DWARF.
 *
 * It is three levels of address index, each built when a look-up first reaches it: the file's
 * units, a unit's functions, and a function's inlined calls. */
#pragma once

#include "object/elf_file.h"
#include "object/object.h"

typedef struct SourceIndex SourceIndex;

/* NULL if the file has no usable DWARF. The arguments must outlive the index. No other file is
 * sought before the first look-up; a package of split DWARF then beside `binary_path`. */
SourceIndex *source_index_new(ElfFile *file, const char *binary_path, const Search *search);
void source_index_free(SourceIndex *index);

/* As `object_find_source`. */
size_t source_index_find(SourceIndex *index, uint64_t link_address, bool want_lines,
                         const SourceLevel **levels);
