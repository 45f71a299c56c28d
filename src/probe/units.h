/* A binary's compilation units, with their functions, files and lines. Each is read on first use,
 * and lasts as long as the binary. */
#pragma once

#include "object/die_names.h"
#include "object/range_index.h"
#include "object/split_units.h"
#include "probe/binary.h"
#include "probe/instructions.h"
#include "probe/line_table.h"

typedef struct {
    Units *units;
    Dwarf_Die skeleton; /* As the binary has it. */
    Dwarf_Die whole;    /* See `unit_die`. */
    uint64_t list_bias; /* As in Site, once `whole` is known. */
    LineTable *lines;
    GArray *functions;
    RangeIndex function_ranges;
} Unit;

struct Units {
    Binary *binary;
    GPtrArray *all; /* Of Unit; empty without DWARF. */
    DieNames *names;
    GHashTable *bodies; /* Kept for probe/body.h. */

    GHashTable *by_handle;
    RangeIndex ranges;
    SplitUnits *split;
    LineSections sections;
    GStringChunk *strings;
    Instructions *code;
    bool has_sought_code;
};

Units *units_of(Binary *binary);
void units_free(Units *units);

/* A lasting copy. Equal texts get the same one, so paths are compared as pointers. */
const char *units_keep(Units *units, const char *text);

/* Of the file that holds the DWARF, inflated. */
Cursor units_section(const Units *units, const char *name);

/* NULL if the machine code cannot be followed. */
Instructions *units_code(Units *units);

/* The out-of-line function that covers `address`, and its unit; or NULL. */
Unit *units_find(Units *units, uint64_t address, Dwarf_Die *function);

/* The DIE that has the unit's children, which may lie in a .dwo or .dwp file. */
Dwarf_Die *unit_die(Unit *unit);

/* Of Dwarf_Die: those that have code, wherever they are nested. */
const GArray *unit_functions(Unit *unit);

/* Appends the DIE's code to an array of Span, without what the linker discarded. */
void unit_add_spans(Unit *unit, Dwarf_Die *die, GArray *spans);

LineTable *unit_lines(Unit *unit);

/* The path of a file by its number, or by an attribute such as DW_AT_decl_file; NULL if unknown. */
const char *unit_path(Unit *unit, uint64_t number);
const char *unit_path_of(Unit *unit, Dwarf_Die *die, unsigned attribute);

/* Whether the user may mean `path` by `wanted`: its last parts, or a glob of them. */
bool path_matches(const char *path, const char *wanted);
