/* The known word that the user most likely meant by an unknown one. */
#pragma once

#include <glib.h>

/* Start it with `wanted` alone. */
typedef struct {
    const char *wanted;
    char *best; /* NULL until the first offer. */
    unsigned cost;
} Nearest;

/* Keeps a copy of `answer` if `word` is nearer than every word before it. Case does not count. */
void nearest_offer(Nearest *nearest, const char *word, const char *answer);
void nearest_clear(Nearest *nearest);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Nearest, nearest_clear)
