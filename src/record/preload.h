/* Getting the collector into the command. */
#pragma once

#include "base/error.h"

#define COLLECTOR_FILE "libsonde-collector.so"

/* Fails if `program`, as a shell would find it, cannot take the collector. With `for_heap` it must
 * also use an allocator that the collector can stand before. `flag` is what asked for it. */
bool preload_check(const char *program, const char *flag, bool for_heap, GError **error);

/* Changes sonde's own environment, for the command to inherit. Call it with one thread. */
bool preload_enable(GError **error);
