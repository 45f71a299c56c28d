/* A list of dimensions: those that rows are grouped by, or that a test asks about. */
#pragma once

#include "query/dimension.h"

/* No dimension comes twice. Those of a sort are at most DIMENSION_COUNT. */
typedef struct {
    uint32_t count;
    DimensionId ids[2 * DIMENSION_COUNT];
} Keys;

/* Appends the dimensions that a list such as "comm,dso,sym" names. As in perf, the start of a name
 * will do. Any other name is taken for a field. */
bool keys_parse(Keys *keys, const char *list, GError **error);

/* Unless it is there already, or is a field and there are more keys than any sort has. */
void keys_add(Keys *keys, DimensionId id);
bool keys_have(const Keys *keys, DimensionId id);
Reads keys_reads(const Keys *keys);
