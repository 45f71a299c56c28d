/* From a variable's DWARF location to where it is kept at one site. */
#pragma once

#include "probe/viewpoint.h"

Storage location_find(const Viewpoint *view, Dwarf_Die *variable);

/* The lines of the innermost function on which a probe could fetch the variable, as in
 * "12-14, 17", or NULL if there are none. Free it with g_free. */
char *location_lines(const Viewpoint *view, Dwarf_Die *variable);

/* Whether the kernel can fetch the variable, or some part of it. */
bool storage_is_reachable(const Storage *storage, Dwarf_Die *variable);
