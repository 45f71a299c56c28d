/* Which file holds the place of a probe that `record` is given. */
#pragma once

#include "probe/sites.h"
#include "record/scope.h"

typedef struct ProbeObjects ProbeObjects;

/* The arguments must outlive it. */
ProbeObjects *probe_objects_new(const ScopeOptions *scope, const Search *search);
void probe_objects_free(ProbeObjects *objects);

/* `named` is a path, a library's name, "kernel" or "kernel:MODULE". With NULL, it is the kernel if
 * whole CPUs are recorded; otherwise the program, or else the first of its libraries that has the
 * place. The result lasts as long as `objects`. Call it while the process has one thread. */
Binary *probe_objects_find(ProbeObjects *objects, const char *named, const ProbePlace *place,
                           GError **error);
