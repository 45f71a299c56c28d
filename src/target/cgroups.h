/* The paths of cgroups, by the ids that samples carry. Zeroed, it knows none. */
#pragma once

#include "base/table.h"
#include "perfdata/record.h"

TABLE_DEFINE(CgroupTable, cgroup_table, uint64_t, GRefString *, hash_u64, TABLE_SAME)

typedef struct {
    CgroupTable paths;
    uint32_t count_after_sweep;
} Cgroups;

void cgroups_clear(Cgroups *cgroups);

/* Takes a PERF_RECORD_CGROUP. */
void cgroups_apply(Cgroups *cgroups, const Record *record);

/* NULL when unknown. Equal paths are the same pointer. */
const char *cgroups_path(const Cgroups *cgroups, uint64_t id);

/* For this machine's. No record tells of a removal, so whenever their number has doubled, those
 * that no longer exist are forgotten. */
void cgroups_sweep(Cgroups *cgroups);
