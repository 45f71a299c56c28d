#include "query/catalog.h"

TABLE_DEFINE(TaskTable, task_table, int32_t, const Task *, hash_u64, TABLE_SAME)

static void list_places(Catalog *catalog)
{
    FrameTable *table = catalog->profile->frames;
    uint32_t frame_count = frame_table_count(table);
    GArray *places = g_array_sized_new(FALSE, FALSE, sizeof(Place), frame_count);
    catalog->frames = g_new(FramePlaces, frame_count);
    for (FrameId frame = 0; frame < frame_count; frame++) {
        Sites sites = frame_table_sites(table, frame);
        PlaceId first = places->len;
        Place place = {.frame = frame};
        for (uint32_t level = 0; level < sites.count; level++) {
            place.function = frame_table_function(table, sites.sites[level].function);
            place.file = sites.sites[level].file;
            place.line = sites.sites[level].line;
            g_array_append_val(places, place);
        }
        if (place.file != sites.sites[0].file || place.line != sites.sites[0].line) {
            place.file = sites.sites[0].file;
            place.line = sites.sites[0].line;
            g_array_append_val(places, place);
        }
        catalog->frames[frame] = (FramePlaces){first, sites.count, places->len - 1};
    }
    catalog->place_count = places->len;
    catalog->places = (Place *)g_array_free(places, FALSE);
}

/* Tasks are numbered in time order. A process whose main thread has no samples takes the name of
 * another of its threads. */
static void name_tasks(Catalog *catalog)
{
    const Profile *profile = catalog->profile;
    g_auto(TaskTable) threads = {0};
    g_auto(TaskTable) processes = {0};
    for (TaskId id = 0; id < profile->tasks->len; id++) {
        const Task *task = profile_task(profile, id);
        task_table_insert(&threads, task->tid, NULL)->value = task;
        TaskTableSlot *process = task_table_insert(&processes, task->pid, NULL);
        if (!process->value || task->tid == task->pid)
            process->value = task;
    }
    catalog->tasks = g_new(TaskNames, profile->tasks->len);
    for (TaskId id = 0; id < profile->tasks->len; id++) {
        const Task *task = profile_task(profile, id);
        catalog->tasks[id] = (TaskNames){
            .thread = task_table_insert(&threads, task->tid, NULL)->value->comm,
            .process = task_table_insert(&processes, task->pid, NULL)->value->comm,
        };
    }
    catalog->thread_count = threads.count;
    catalog->process_count = processes.count;
}

Catalog *catalog_new(const Profile *profile)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->profile = profile;
    list_places(catalog);
    name_tasks(catalog);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    g_free(catalog->places);
    g_free(catalog->frames);
    g_free(catalog->tasks);
    g_free(catalog);
}
