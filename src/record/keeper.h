/* The thread between the rings and the scribe. It takes a hold on each file as soon as that is
 * mapped, and reads each command line as soon as its program starts. So neither waits for the
 * scribe, and the draining does not wait for a file system. */
#pragma once

#include "object/holds.h"
#include "perfdata/header.h"
#include "record/rounds.h"

#include <stdatomic.h>

typedef struct Keeper Keeper;

/* Rounds come out in `passed`, in order, as GBytes of `memory`. It adds their sizes to `backlog`.
 */
Keeper *keeper_new(const Header *live, Holds *holds, bool command_lines, Rounds *memory,
                   GAsyncQueue *passed, atomic_size_t *backlog);

/* Takes over the round. The next one must be drained only after this call. */
void keeper_send(Keeper *keeper, GByteArray *round);

/* Waits until every round has been passed on, and frees the keeper. */
void keeper_finish(Keeper *keeper);
