/* The functions that can be listed, and the samples that pass through each.
 *
 * A routine is one real function with its cold parts, or the copies of an inlined function within
 * one. Functions that share a name are different routines, as are those of different builds. */
#pragma once

#include "query/columns.h"

typedef struct {
    Object *object;
    const Symbol *symbol; /* The real function. */
    char *name;           /* The same, demangled. */
    char *inlined;        /* NULL, or the demangled name of the inlined function that is meant. */
    GArray *frames;       /* Of FrameId. */
    /* For each of the selections. */
    GArray *paths[METRICS_LIMIT]; /* Of uint32_t: those that have any of the frames. */
    Cost self[METRICS_LIMIT];
    Cost total[METRICS_LIMIT];
} Routine;

/* As `selections_init`, with paths that keep each instruction apart. With no measures there are no
 * selections, and nothing has a cost. */
void routines_select(Selections *selections, const Catalog *catalog, const Lens *lens,
                     const Measures *measures);

/* Each returns an array of Routine that owns them. A `pattern` is a name, mangled or not, or a
 * glob. A suffix such as ".constprop.0" may be left out. */

/* Those in the selected stacks, dearest first. A NULL pattern takes every real function. */
GPtrArray *routines_sampled(const Selections *selections, const char *pattern);

/* Those of a file, in its order and without costs. */
GPtrArray *routines_in_object(Object *object, const char *pattern);

/* Just the one that has this symbol, whether it was sampled or not. */
GPtrArray *routines_of_symbol(const Selections *selections, Object *object, const Symbol *symbol);

/* As in "parse" or "scan, inlined in parse". Untrusted; free it with g_free. */
char *routine_title(const Routine *routine);
