/* The thread between the rings and the scribe. It takes a hold on each file as soon as that is
 * mapped, so it neither waits for the scribe nor makes the draining wait for a file system. */
#pragma once

#include "object/holds.h"
#include "perfdata/header.h"

typedef struct Keeper Keeper;

/* Rounds come out in `passed`, in order, as GBytes. */
Keeper *keeper_new(const Header *live, Holds *holds, GAsyncQueue *passed);

/* Takes over the round. */
void keeper_send(Keeper *keeper, GByteArray *round);

/* Waits until every round has been passed on, and frees the keeper. */
void keeper_finish(Keeper *keeper);
