/* Every event that has a name on this machine. */
#pragma once

#include "base/diagnostics.h"

#include <stdbool.h>

typedef enum {
    EVENT_KIND_HARDWARE,
    EVENT_KIND_SOFTWARE,
    EVENT_KIND_CACHE,
    EVENT_KIND_PMU,   /* Named by the kernel, in sysfs. */
    EVENT_KIND_MODEL, /* Named by the CPU's maker. */
    EVENT_KIND_TRACEPOINT,
    EVENT_KIND_COUNT,
} EventKind;

#define EVENT_KINDS_ALL ((1u << EVENT_KIND_COUNT) - 1)

typedef enum {
    COUNTABLE,
    NOT_SUPPORTED,
    NOT_PERMITTED,
} Countability;

/* Every string but the name may be NULL. */
typedef struct {
    EventKind kind;
    char *name;
    char *alias;
    char *description;
    char *pmu;
    char *encoding;            /* As PMU/TERMS/. */
    char *unit;                /* After its scale, as in 6.1e-05MiB. */
    Countability countability; /* Once probed. */
} CatalogueEntry;

/* An array of CatalogueEntry, in the order of their kinds. `kinds` has a bit for each that is
 * wanted. A source that cannot be read gives a notice. */
GPtrArray *catalogue_read(unsigned kinds, Diagnostics *diagnostics);

/* The name most like this one, which is unknown. Free it with g_free. */
char *catalogue_nearest(const char *name);
