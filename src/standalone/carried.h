/* The static sonde is made of the same objects as the usual one. This folder's definitions are
 * linked first, and so stand in for those that would look for other files. What they hand out
 * instead is listed here, in tables that tools/list_carried.py writes. */
#pragma once

#include "record/collector_copy.h"

typedef struct {
    const char *name;
    void (*address)(void);
} CarriedFunction;

/* Each ends with a row of zeros. */
extern const CarriedFunction carried_functions[];
extern const CollectorFile carried_collectors[];
