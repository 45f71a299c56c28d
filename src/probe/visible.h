/* The variables that a probe could fetch at a place. */
#pragma once

#include "probe/sites.h"

typedef struct {
    char *type; /* As in "struct request*". */
    char *name;
} VisibleVariable;

typedef struct {
    char *place;       /* As in "parse+16", by the out-of-line function. */
    GArray *variables; /* Of VisibleVariable, in order of type and then name. */
} VisibleSite;

/* Of VisibleSite, one for each site of `place`. `with_globals` adds those of the site's file. */
GArray *visible_find(Binary *binary, const ProbePlace *place, bool with_globals, GError **error);
