/* The state of a function at one site: its scopes, and how much of its stack frame stands. */
#pragma once

#include "probe/inspector.h"
#include "probe/sites.h"
#include "probe/units.h"

typedef struct {
    Inspector *inspector;
    Binary *binary;
    const Site *site;
    Dwarf_Die *scopes;
    size_t own_count;    /* How many of them belong to the innermost function. */
    Dwarf_Die *function; /* The out-of-line one. It and `unit` are NULL without DWARF. */
    Dwarf_Die *unit;
    Unit *home; /* The same unit, for its lines. NULL without a function. */
    uint64_t entry;
} Viewpoint;

Viewpoint viewpoint_make(Binary *binary, const Site *site);

/* The canonical frame address. */
bool viewpoint_frame_address(const Viewpoint *view, Operand *address);

/* What the stack or frame pointer holds in the function's body, wherever the site is. A location
 * that claims to hold for the whole function means that. */
bool viewpoint_body_register(const Viewpoint *view, unsigned number, Operand *value);

/* Whether the site comes before the function has put its parameters in their places. */
bool viewpoint_in_prologue(const Viewpoint *view);
