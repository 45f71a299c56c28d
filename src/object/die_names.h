/* The names of functions and types. Compilers give no linkage name to a function with internal
 * linkage, such as a lambda, so its name is qualified from the DIEs around its declaration. */
#pragma once

#include "object/die.h"

typedef struct DieNames DieNames;

DieNames *die_names_new(void);
void die_names_free(DieNames *names);

/* NULL if the function has no name. The text lasts as long as `names` and the DWARF. */
const char *die_names_find(DieNames *names, Dwarf_Die *function);

/* A type's name with the scopes around its declaration, on the same terms. */
const char *die_names_of_type(DieNames *names, Dwarf_Die *type);
