/* Sorts the symbols and inflates the DWARF of several objects at once, on all CPUs. It loads only
 * what the look-ups at the given offsets would, and changes no answer. */
#pragma once

#include "object/object.h"

typedef struct Preload Preload;

/* `want_source` says whether `object_find_source` will be called too. */
Preload *preload_new(bool want_source);
void preload_free(Preload *preload);

/* An object's first offset is the one that counts. */
void preload_add(Preload *preload, Object *object, uint64_t offset);

/* Returns when all is loaded. Call it once. */
void preload_run(Preload *preload);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Preload, preload_free)
