/* Which objects are hot, found by a quick pass of its own over the recording. A view that streams
 * names its first frame before it has seen the rest. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *path; /* Of the recording. */
    bool taken;
    GHashTable *hot; /* Of paths. NULL if the recording cannot be read twice. */
} Census;

/* Whether 1% of the samples were taken in the object that ran as `path`. In a pipe, any may be. */
bool census_is_hot(void *census, const char *path);
void census_clear(Census *census);
