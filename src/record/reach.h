/* Which blocks a live process can still reach, found by reading its memory. Any aligned word that
 * points into a block counts, so a block may be missed as lost but is not wrongly called so. */
#pragma once

#include "core/heap_message.h"

#include <glib.h>
#include <stdbool.h>

typedef struct {
    uint64_t start;
    uint64_t end;
    bool is_reached; /* Set it beforehand for a block that is a root. */
} Extent;

typedef struct {
    int32_t pid;
    int32_t tid; /* The thread that waits for the search. */
    SearchMessage message;
    const GArray *roots; /* Of Extent. The threads' stacks need not be among them. */
    /* Pointers may also lie in blocks that are not listed, so all other memory is a root. */
    bool is_partial;
} ReachRequest;

/* Sorts `blocks`, an array of Extent, and marks those that are reached. False if the process's
 * memory cannot be read. */
bool reach_mark(const ReachRequest *request, GArray *blocks);
