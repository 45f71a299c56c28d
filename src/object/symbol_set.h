/* The symbols of one object that have been given out or recorded. Each is stored once, so that a
 * function has one pointer whichever source named it. */
#pragma once

#include "object/object.h"

typedef struct SymbolSet SymbolSet;

SymbolSet *symbol_set_new(void);
void symbol_set_free(SymbolSet *set);

/* The lasting copy of `symbol`. */
const Symbol *symbol_set_intern(SymbolSet *set, const Symbol *symbol);

/* Interns the symbol and makes it findable. Both this and finding take constant time. */
void symbol_set_record(SymbolSet *set, const Symbol *symbol);

/* The smallest recorded symbol that covers `offset`, the latest if several tie, or NULL. */
const Symbol *symbol_set_find(const SymbolSet *set, uint64_t offset);
