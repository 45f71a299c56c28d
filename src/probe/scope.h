/* The variables that a name can mean at a site: those of the innermost function's scopes, then the
 * file's globals, then any global. Never the locals of a function that it was inlined into. */
#pragma once

#include "probe/viewpoint.h"

typedef struct {
    char *name; /* With its namespaces. */
    Dwarf_Die die;
    bool is_parameter;
} ScopeVariable;

/* Of ScopeVariable: the innermost scope's first, each in the order of the source. Those that
 * another hides are left out. */
GArray *scope_locals(const Viewpoint *view);
GArray *scope_globals(const Viewpoint *view, Dwarf_Die *unit);

ScopeVariable *scope_named(const GArray *variables, const char *name);

/* In a method, a member of its object is found too: `variable` is then `this`. */
bool scope_find(const Viewpoint *view, const char *name, Dwarf_Die *variable, bool *is_member,
                GError **error);
