/* The global variables in the symbol table of an object's own file. */
#pragma once

#include "object/object.h"

typedef struct Variables Variables;

/* It must not outlive the object. */
Variables *variables_new(Object *object);
void variables_free(Variables *variables);

/* As in "queue" or "queue+0x40", for the caller to free. NULL if no variable is there. */
char *variables_describe(const Variables *variables, uint64_t link_address);
