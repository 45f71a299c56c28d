/* From a place and its moment to the instructions that get a probe. */
#pragma once

#include "probe/fetch.h"

typedef struct {
    Site site;
    Vantage vantage;
    bool is_tail_call;
    const char *name;     /* Of the function or marker that the event is named after. */
    const char *provider; /* Of a marker; else NULL. */
} Target;

/* Of Target, and never empty. A function's entry comes before its returns. What is left out, and
 * what a hit will not mean, is told to `diagnostics`. The strings last as long as the arguments. */
GArray *targets_find(Binary *binary, const ProbePlace *place, Diagnostics *diagnostics,
                     GError **error);
