/* Puts the names of the functions that were hit into the recording, so that it stands alone. */
#pragma once

#include "base/table.h"
#include "perfdata/header.h"
#include "unwind/stack.h"

TABLE_DEFINE(NameIndexes, name_indexes, const void *, uint32_t, hash_pointer, TABLE_SAME)

typedef struct {
    const Object *object;
    uint64_t offset;
} NamedPlace;

/* Zeroed, it has stored nothing. */
typedef struct {
    NameIndexes objects;
    NameIndexes symbols;
    NamedPlace *recent; /* Places in files that need no second look-up. */
} StoredNames;

/* Appends records for the stack's objects and functions that have none yet, and lists the build ids
 * of new objects in the header. */
void stored_names_add(StoredNames *names, const Stack *stack, Header *header, GByteArray *out);
void stored_names_clear(StoredNames *names);
