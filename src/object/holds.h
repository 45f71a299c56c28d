/* Keeps mapped files within reach while recording, from the moment that they are mapped: by their
 * first sample they may be deleted or overwritten, or their container gone.
 *
 * A hold is a descriptor, of the file or of a copy in memory. Holds are bounded in number and in
 * bytes, and none keeps a mount busy. One thread takes them while another looks them up. */
#pragma once

#include "object/elf_file.h"
#include "object/object.h"

typedef struct {
    int32_t pid;
    uint64_t start;
    uint64_t end;
    int64_t wall_ns; /* When it was mapped; 0 if unknown. */
} HoldOrigin;

Holds *holds_new(void);
void holds_free(Holds *holds);

/* Holds the file, if it can still be found. A key without a build id gets its stamp. */
void holds_take(Holds *holds, ObjectKey *key, const HoldOrigin *origin);

/* The very file that was mapped, or NULL. Its `path` leads to it for as long as it is held. */
ElfFile *holds_open(Holds *holds, const ObjectKey *key);
