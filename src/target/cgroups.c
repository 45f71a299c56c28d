#include "target/cgroups.h"

void cgroups_clear(Cgroups *cgroups)
{
    TABLE_FOREACH(slot, cgroups)
        g_ref_string_release(slot->value);
    cgroup_table_clear(cgroups);
}

void cgroups_apply(Cgroups *cgroups, const Record *record)
{
    Cursor payload = record->payload;
    uint64_t id = cursor_u64(&payload);
    const char *path = cursor_string(&payload);
    if (!payload.failed && !cgroup_table_find(cgroups, id))
        cgroup_table_insert(cgroups, id, NULL)->value = g_ref_string_new_intern(path);
}

const char *cgroups_path(const Cgroups *cgroups, uint64_t id)
{
    GRefString **path = cgroup_table_find(cgroups, id);
    return path ? *path : NULL;
}
