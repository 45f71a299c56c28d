/* DWARF's location expressions, worked out as far as they can be before the program runs. */
#pragma once

#include "probe/viewpoint.h"

typedef struct {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    bool is_listed; /* It is from a location list, and not said to hold everywhere. */
} Expression;

Storage expression_evaluate_at(const Viewpoint *view, Expression *expression);

/* The expression that holds at the site, from a single location or a list. False if none does. */
bool expression_find(const Viewpoint *view, Dwarf_Die *die, unsigned attribute,
                     Expression *expression);

/* The value of a DW_AT_const_value. */
Storage constant_evaluate(Dwarf_Attribute *attribute);
