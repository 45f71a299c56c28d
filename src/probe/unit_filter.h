/* Tells from a unit's bytes that it cannot mention a name, which is many times faster than reading
 * its DIEs. */
#pragma once

#include "probe/units.h"

typedef struct UnitFilter UnitFilter;

/* `name` is what DW_AT_name would be, without template arguments. It must outlive the result. NULL
 * passes every unit. */
UnitFilter *unit_filter_new(Units *units, const char *name);
void unit_filter_free(UnitFilter *filter);

bool unit_filter_passes(const UnitFilter *filter, Unit *unit);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnitFilter, unit_filter_free)
