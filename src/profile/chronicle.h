/* Gathers the timeline of one recording from its records. */
#pragma once

#include "profile/recording.h"
#include "profile/timeline.h"

typedef struct Chronicle Chronicle;

Chronicle *chronicle_new(Recording *recording);
void chronicle_free(Chronicle *chronicle);

/* Takes every record of the replay. */
void chronicle_observe(Chronicle *chronicle, const Record *record);

/* Adds what it gathered to `timeline`, later by `shift`. Call it once. */
void chronicle_finish(Chronicle *chronicle, Timeline *timeline, uint64_t shift);

/* A replay for the timeline alone, which finds no stacks. */
Timeline *chronicle_read(Recording *recording, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chronicle, chronicle_free)
