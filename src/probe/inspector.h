/* What finding variables needs to know of a whole binary. Each part is read on first use. */
#pragma once

#include "base/nearest.h"
#include "core/cfi.h"
#include "probe/binary.h"
#include "probe/storage.h"
#include "probe/types.h"

/* `binary` must outlive it. */
Inspector *inspector_new(Binary *binary);
void inspector_free(Inspector *inspector);

/* The call frame information of the function around `address`. */
bool inspector_find_frames(Inspector *inspector, uint64_t address, CfiFunction *function);

/* Where the symbol tables put the global variable with this mangled name. `linked` is where DWARF
 * puts it, or NULL if DWARF only declares it. */
Storage inspector_place_global(Inspector *inspector, const char *symbol, const Storage *linked);

/* False if the symbol table shows that no variable has `word` in its name. */
bool inspector_may_define(Inspector *inspector, const char *word);

/* False if the record is only declared, and no unit defines it. */
bool inspector_has_definition(Inspector *inspector, Dwarf_Die *record);

/* As `type_size`, for a record that is only declared too; 0 if its definitions disagree. */
uint64_t inspector_type_size(Inspector *inspector, Dwarf_Die *type);

/* Looks in anonymous members and base classes too. `nearest` is offered the names that it passes.
 */
bool inspector_find_member(Inspector *inspector, Dwarf_Die *record, Nearest *nearest,
                           Member *member);
