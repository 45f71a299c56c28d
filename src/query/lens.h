/* Which samples a query is about, and how their stacks are reshaped. A zeroed lens changes nothing.
 *
 * Each string is NULL or a valid expression, from g_intern_string, so lenses are copied and
 * compared freely. `where` looks at a stack as it was recorded. */
#pragma once

#include "query/expression.h"

typedef struct {
    const char *where;
    /* These three are tests of one place. */
    const char *focus; /* Keep the stacks that have it, from its outermost occurrence inwards. */
    const char *hide;  /* Drop such frames, so that their cost falls to their callers. */
    const char *api;   /* Of a run of such frames in one object, keep the outermost. */
    bool absolute;     /* Shares are of all samples, and not of those that are kept. */
} Lens;

/* Keeps only the samples that also pass this test. */
void lens_narrow(Lens *lens, const char *test);

/* Widens `focus`, `hide` or `api` by this test. */
void lens_widen(const char **field, const char *test);

/* The test for a dimension's having exactly this name, or with `is_glob` any that matches it. It
 * is interned. */
const char *lens_test(DimensionId dimension, const char *name, bool is_glob);

bool lens_drops_samples(const Lens *lens);

/* The dimensions that it asks about. */
Keys lens_keys(const Lens *lens);

/* For people to read; empty if it changes nothing. Free it with g_free. */
char *lens_describe(const Lens *lens);
