/* Finds the split DWARF that a skeleton unit stands for: in BINARY.dwp, or in a .dwo file where the
 * compiler wrote it or near the binary. */
#pragma once

#include "object/elf_file.h"
#include "object/search.h"

#include <elfutils/libdw.h>

typedef struct SplitUnits SplitUnits;

/* `skeletons` is the file whose DWARF is open. It and `search` must outlive the result. */
SplitUnits *split_units_new(const ElfFile *skeletons, const char *binary_path,
                            const Search *search);
void split_units_free(SplitUnits *units);

/* The unit that holds the DIEs, which is `unit` itself if it is no skeleton or its file is lost.
 * Sets `base` where libdw does not know the base address of that unit's lists. */
Dwarf_Die split_units_resolve(SplitUnits *units, Dwarf_Die *unit, uint64_t *base);
