/* An expression at work on a profile. It compares names once for each task, frame and stack, and
 * remembers the answers. The profile may grow meanwhile. */
#pragma once

#include "query/expression.h"

typedef struct Sieve Sieve;

/* NULL if `text` is. The text must be valid, and the profile must outlive the sieve. */
Sieve *sieve_new(const Profile *profile, const char *text);
void sieve_free(Sieve *sieve);

/* Clears `kept[row]` for each of the chunk's samples that fails. */
void sieve_sift(Sieve *sieve, const SampleChunk *chunk, bool *kept);

/* For a test of one place. */
bool sieve_passes_place(Sieve *sieve, const Place *place);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sieve, sieve_free)
