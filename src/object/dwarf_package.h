/* A .dwp file: the split DWARF of many units, packed together.
 *
 * libdw before 0.191 cannot read one, so each unit's share of the sections is shown to it as a
 * file of its own, with the skeleton's share of the addresses. Nothing is copied. */
#pragma once

#include "object/elf_file.h"

#include <elfutils/libdw.h>

typedef struct DwarfPackage DwarfPackage;

/* `skeletons` is the file whose DWARF is open and holds the skeleton units. A .dwo file counts as a
 * package of one unit. NULL if `path` is neither. */
DwarfPackage *dwarf_package_open(const char *path, const ElfFile *skeletons);
void dwarf_package_free(DwarfPackage *package);

/* Finds the unit that has the skeleton's id. libdw does not know the base address of its range
 * lists, which is the skeleton's DW_AT_low_pc, and takes it as 0. */
bool dwarf_package_unit(DwarfPackage *package, Dwarf_Die *skeleton, Dwarf_Die *unit);
