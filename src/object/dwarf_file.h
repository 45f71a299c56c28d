/* Opens a file's DWARF for libdw, at the least cost.
 *
 * Left alone, libdw inflates every compressed section with zlib before it reads a byte. Here it
 * sees only the sections that sonde needs, inflated by a faster library, and the line tables and
 * location lists are not inflated until they are asked for. */
#pragma once

#include "object/elf_file.h"
#include "object/search.h"

#include <elfutils/libdw.h>

typedef struct DwarfFile DwarfFile;

/* NULL if there is no usable DWARF. `elf` must outlive the result, and is opened only once. */
DwarfFile *dwarf_file_open(ElfFile *elf, const char *binary_path, const Search *search);
void dwarf_file_free(DwarfFile *file);

/* The two halves of opening. The first does the inflating, and touches nothing but `elf`. The
 * second seeks the file that dwz moved the common parts to. */
DwarfFile *dwarf_file_open_alone(ElfFile *elf);
void dwarf_file_add_shared(DwarfFile *file, ElfFile *elf, const char *binary_path,
                           const Search *search);

bool dwarf_file_is_in(const ElfFile *elf);

Dwarf *dwarf_file_dwarf(const DwarfFile *file);

/* Must succeed before libdw is asked for lines or file names. */
bool dwarf_file_load_lines(DwarfFile *file);

/* The same before it is asked where a variable is. */
bool dwarf_file_load_locations(DwarfFile *file);
