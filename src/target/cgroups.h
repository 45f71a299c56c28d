/* The paths of cgroups, by the ids that samples carry. Zeroed, it knows none. */
#pragma once

#include "base/table.h"
#include "perfdata/record.h"

TABLE_DEFINE(Cgroups, cgroup_table, uint64_t, GRefString *, hash_u64, TABLE_SAME)

void cgroups_clear(Cgroups *cgroups);

/* Takes a PERF_RECORD_CGROUP. */
void cgroups_apply(Cgroups *cgroups, const Record *record);

/* NULL when unknown. Equal paths are the same pointer. */
const char *cgroups_path(const Cgroups *cgroups, uint64_t id);
