#include "target/cgroups.h"

#include "events/cgroup.h"

enum {
    FEWEST_WORTH_SWEEPING = 1024,
};

void cgroups_clear(Cgroups *cgroups)
{
    TABLE_FOREACH(slot, &cgroups->paths)
        g_ref_string_release(slot->value);
    cgroup_table_clear(&cgroups->paths);
}

static void add(void *paths, uint64_t id, const char *path)
{
    CgroupTableSlot *slot = cgroup_table_insert(paths, id, NULL);
    if (!slot->value)
        slot->value = g_ref_string_new_intern(path);
}

void cgroups_apply(Cgroups *cgroups, const Record *record)
{
    Cursor payload = record->payload;
    uint64_t id = cursor_u64(&payload);
    const char *path = cursor_string(&payload);
    if (!payload.failed)
        add(&cgroups->paths, id, path);
}

const char *cgroups_path(const Cgroups *cgroups, uint64_t id)
{
    GRefString **path = cgroup_table_find(&cgroups->paths, id);
    return path ? *path : NULL;
}

void cgroups_sweep(Cgroups *cgroups)
{
    if (cgroups->paths.count < MAX(2 * cgroups->count_after_sweep, FEWEST_WORTH_SWEEPING))
        return;
    cgroups_clear(cgroups);
    cgroup_visit_all(add, &cgroups->paths);
    cgroups->count_after_sweep = cgroups->paths.count;
}
