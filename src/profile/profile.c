#include "profile/profile.h"

enum {
    FRAMES_BETWEEN_UPDATES = 64,
};

static uint64_t hash_stack(ProfileStack stack)
{
    return hash_bytes(stack.frames, stack.depth * sizeof(FrameId));
}

static bool same_stack(ProfileStack a, ProfileStack b)
{
    return a.depth == b.depth && memcmp(a.frames, b.frames, a.depth * sizeof(FrameId)) == 0;
}

static uint64_t hash_task(Task task)
{
    return hash_pair((uintptr_t)task.comm, (uint64_t)task.tid);
}

static bool same_task(Task a, Task b)
{
    return a.tid == b.tid && a.pid == b.pid && a.comm == b.comm;
}

TABLE_DEFINE(StackIds, stack_ids, ProfileStack, StackId, hash_stack, same_stack)
TABLE_DEFINE(TaskIds, task_ids, Task, TaskId, hash_task, same_task)

typedef struct {
    Profile *profile;
    StackIds stack_ids;
    TaskIds task_ids;
    SampleChunk *chunk;
} Loader;

static StackId intern_stack(Loader *loader, ProfileStack stack)
{
    Profile *profile = loader->profile;
    bool added;
    StackIdsSlot *slot = stack_ids_insert(&loader->stack_ids, stack, &added);
    if (added) {
        slot->key.frames = arena_copy(&profile->arena, stack.frames, stack.depth * sizeof(FrameId));
        slot->value = profile->stacks->len;
        g_array_append_val(profile->stacks, slot->key);
    }
    return slot->value;
}

static TaskId intern_task(Loader *loader, Task task)
{
    bool added;
    TaskIdsSlot *slot = task_ids_insert(&loader->task_ids, task, &added);
    if (added) {
        slot->value = loader->profile->tasks->len;
        g_array_append_val(loader->profile->tasks, task);
    }
    return slot->value;
}

static bool add_sample(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                       GError **error)
{
    Loader *loader = data;
    if (!loader->chunk || loader->chunk->count == SAMPLE_CHUNK_SIZE) {
        loader->chunk = g_new(SampleChunk, 1);
        loader->chunk->count = 0;
        g_ptr_array_add(loader->profile->chunks, loader->chunk);
    }
    const Record *record = hit->record;
    SampleChunk *chunk = loader->chunk;
    uint32_t row = chunk->count++;
    chunk->time[row] = record->time;
    chunk->period[row] = record->sample.period;
    chunk->stack[row] = intern_stack(loader, (ProfileStack){frames, depth});
    chunk->task[row] = intern_task(loader, (Task){record->pid, record->tid, hit->comm});
    chunk->cpu[row] = record->cpu;
    chunk->event[row] = record->event->index;
    return true;
}

static void name_frames(FrameTable *frames, Progress *progress)
{
    uint32_t count = frame_table_count(frames);
    for (FrameId id = 0; id < count; id++) {
        if (id % FRAMES_BETWEEN_UPDATES == 0)
            progress_update(progress, "Naming functions", id, count);
        frame_table_sites(frames, id);
    }
    progress_end(progress);
}

Profile *profile_load(Recording *recording, GError **error)
{
    g_autoptr(Profile) profile = g_new(Profile, 1);
    *profile = (Profile){
        .recording = recording,
        .frames = recording_frames(recording),
        .stacks = g_array_new(FALSE, FALSE, sizeof(ProfileStack)),
        .tasks = g_array_new(FALSE, FALSE, sizeof(Task)),
        .chunks = g_ptr_array_new_with_free_func(g_free),
    };
    Loader loader = {.profile = profile};
    bool loaded = recording_replay(recording, add_sample, &loader, error);
    stack_ids_clear(&loader.stack_ids);
    task_ids_clear(&loader.task_ids);
    if (!loaded)
        return NULL;
    name_frames(profile->frames, recording_options(recording)->progress);
    return g_steal_pointer(&profile);
}

void profile_free(Profile *profile)
{
    g_array_unref(profile->stacks);
    g_array_unref(profile->tasks);
    g_ptr_array_unref(profile->chunks);
    arena_clear(&profile->arena);
    g_free(profile);
}
