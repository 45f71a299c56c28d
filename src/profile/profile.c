#include "profile/profile.h"

#include "base/fingerprint.h"
#include "base/pages.h"

static uint64_t hash_task(Task task)
{
    return hash_pair((uintptr_t)task.comm + (uintptr_t)task.cgroup,
                     (uint64_t)task.pid << 32 | (uint32_t)task.tid);
}

static bool same_task(Task a, Task b)
{
    return a.tid == b.tid && a.pid == b.pid && a.comm == b.comm && a.cgroup == b.cgroup;
}

TABLE_DEFINE(TaskIds, task_ids, Task, TaskId, hash_task, same_task)
TABLE_DEFINE(DetailsIds, details_ids, const Details *, DetailsId, hash_pointer, TABLE_SAME)
TABLE_DEFINE(LastNames, last_names, int32_t, const char **, hash_u64, TABLE_SAME)

enum {
    CHUNKS_PER_PAGE = HUGE_PAGE_SIZE / sizeof(SampleChunk),
};

struct ProfileIndex {
    GPtrArray *huge_pages; /* They hold all chunks but the first few, which the arena does. */
    FingerprintIds stack_ids;
    GArray *lone_ids; /* By FrameId: one more than the id of the stack of that frame alone, or 0. */
    struct {
        StackId *id; /* Where its id goes; NULL if no stack waits. */
        Fingerprint fingerprint;
        uint32_t depth;
        FrameId frames[STACK_MAX_DEPTH + 1];
    } late;
    TaskId latest_task;
    TaskIds task_ids;
    DetailsIds details_ids;
    FingerprintIds payload_ids;
    LastNames threads;
    LastNames processes;
};

Profile *profile_new(FrameTable *frames)
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){
        .recordings = g_ptr_array_new(),
        .frames = frames,
        .events = g_array_new(FALSE, FALSE, sizeof(ProfileEvent)),
        .stacks = g_array_new(FALSE, FALSE, sizeof(ProfileStack)),
        .tasks = g_array_new(FALSE, FALSE, sizeof(Task)),
        .details = g_ptr_array_new(),
        .payloads = g_ptr_array_new(),
        .layouts = g_ptr_array_new(),
        .chunks = g_ptr_array_new(),
        .timeline = timeline_new(),
        .index = g_new0(struct ProfileIndex, 1),
    };
    profile->index->huge_pages = g_ptr_array_new_with_free_func(g_aligned_free);
    profile->index->lone_ids = g_array_new(FALSE, TRUE, sizeof(StackId));
    g_ptr_array_add(profile->details, arena_new(&profile->arena, Details, 1));
    return profile;
}

void profile_forget_ids(Profile *profile)
{
    task_ids_clear(&profile->index->task_ids);
    last_names_clear(&profile->index->threads);
    last_names_clear(&profile->index->processes);
}

void profile_free(Profile *profile)
{
    profile_forget_ids(profile);
    fingerprint_ids_clear(&profile->index->stack_ids);
    g_array_unref(profile->index->lone_ids);
    details_ids_clear(&profile->index->details_ids);
    g_ptr_array_unref(profile->details);
    fingerprint_ids_clear(&profile->index->payload_ids);
    g_ptr_array_unref(profile->payloads);
    g_ptr_array_unref(profile->layouts);
    g_ptr_array_unref(profile->index->huge_pages);
    g_free(profile->index);
    g_ptr_array_unref(profile->recordings);
    g_array_unref(profile->events);
    g_array_unref(profile->stacks);
    g_array_unref(profile->tasks);
    g_ptr_array_unref(profile->chunks);
    timeline_free(profile->timeline);
    arena_clear(&profile->arena);
    g_free(profile);
}

EventId profile_add_event(Profile *profile, const char *name, const struct perf_event_attr *attr)
{
    g_array_append_vals(profile->events, &(ProfileEvent){name, attr}, 1);
    return profile->events->len - 1;
}

static Fingerprint fingerprint_of_stack(ProfileStack stack)
{
    return fingerprint_of(stack.frames, stack.depth * sizeof(FrameId), 0);
}

static StackId intern_stack(Profile *profile, ProfileStack stack, Fingerprint fingerprint)
{
    bool added;
    FingerprintIdsSlot *slot =
        fingerprint_ids_insert(&profile->index->stack_ids, fingerprint, &added);
    if (added) {
        stack.frames = arena_copy(&profile->arena, stack.frames, stack.depth * sizeof(FrameId));
        slot->value = profile->stacks->len;
        g_array_append_val(profile->stacks, stack);
    }
    return slot->value;
}

/* Such a stack needs no hashing, and a flat profile has no others. */
static StackId intern_lone_frame(Profile *profile, ProfileStack stack)
{
    GArray *ids = profile->index->lone_ids;
    if (stack.frames[0] >= ids->len)
        g_array_set_size(ids, stack.frames[0] + 1);
    StackId *id = &g_array_index(ids, StackId, stack.frames[0]);
    if (!*id)
        *id = intern_stack(profile, stack, fingerprint_of_stack(stack)) + 1;
    return *id - 1;
}

void profile_settle(Profile *profile)
{
    struct ProfileIndex *index = profile->index;
    if (index->late.id)
        *index->late.id =
            intern_stack(profile, (ProfileStack){index->late.frames, index->late.depth},
                         index->late.fingerprint);
    index->late.id = NULL;
}

/* The stack waits for the next one, while its place in the table is fetched from memory. */
static void intern_stack_late(Profile *profile, ProfileStack stack, StackId *id)
{
    struct ProfileIndex *index = profile->index;
    profile_settle(profile);
    if (stack.depth == 1) {
        *id = intern_lone_frame(profile, stack);
        return;
    }
    index->late.id = id;
    index->late.depth = stack.depth;
    index->late.fingerprint = fingerprint_of_stack(stack);
    memcpy(index->late.frames, stack.frames, stack.depth * sizeof(FrameId));
    fingerprint_ids_prefetch(&index->stack_ids, index->late.fingerprint);
}

static const char **find_name(Profile *profile, LastNames *names, int32_t id, uint32_t *count)
{
    bool added;
    LastNamesSlot *slot = last_names_insert(names, id, &added);
    if (added)
        slot->value = arena_new(&profile->arena, const char *, 1);
    *count += added;
    return slot->value;
}

static TaskId add_task(Profile *profile, Task task)
{
    struct ProfileIndex *index = profile->index;
    task.thread_name = find_name(profile, &index->threads, task.tid, &profile->thread_count);
    task.process_name = find_name(profile, &index->processes, task.pid, &profile->process_count);
    g_array_append_val(profile->tasks, task);
    return profile->tasks->len - 1;
}

/* A thread may go back to an earlier name. A process whose main thread has no samples takes the
 * name of another of its threads. */
static TaskId look_up_task(Profile *profile, Task task)
{
    bool added;
    TaskId *id = &task_ids_insert(&profile->index->task_ids, task, &added)->value;
    if (added)
        *id = add_task(profile, task);
    const Task *known = profile_task(profile, *id);
    *known->thread_name = task.comm;
    if (!*known->process_name || task.tid == task.pid)
        *known->process_name = task.comm;
    return *id;
}

static TaskId intern_task(Profile *profile, const Task *task)
{
    struct ProfileIndex *index = profile->index;
    if (!index->task_ids.count || !same_task(*task, *profile_task(profile, index->latest_task)))
        index->latest_task = look_up_task(profile, *task);
    return index->latest_task;
}

static DetailsId intern_details(Profile *profile, const Details *details)
{
    bool added;
    DetailsIdsSlot *slot = details_ids_insert(&profile->index->details_ids, details, &added);
    if (added) {
        slot->value = profile->details->len;
        g_ptr_array_add(profile->details, (Details *)details);
    }
    return slot->value;
}

static DetailsId append_payload(Profile *profile, Payload payload)
{
    DetailsId id = profile->details->len;
    g_ptr_array_add(profile->details, profile->details->pdata[0]);
    g_ptr_array_set_size(profile->payloads, (int)id);
    g_ptr_array_add(profile->payloads, arena_copy(&profile->arena, &payload, sizeof payload));
    return id;
}

DetailsId profile_add_payload(Profile *profile, Payload payload)
{
    if (profile->keeping == KEEP_LATEST_FIELDS) {
        DetailsId id =
            profile->payloads->len ? profile->payloads->len - 1 : append_payload(profile, payload);
        *(Payload *)profile->payloads->pdata[id] = payload;
        return id;
    }
    bool added;
    Fingerprint fingerprint =
        fingerprint_of(payload.bytes, payload.size, (uintptr_t)payload.layout);
    FingerprintIdsSlot *slot =
        fingerprint_ids_insert(&profile->index->payload_ids, fingerprint, &added);
    if (added) {
        payload.bytes = arena_copy(&profile->arena, payload.bytes, payload.size);
        slot->value = append_payload(profile, payload);
    }
    return slot->value;
}

/* A small profile is not worth a huge page. */
static SampleChunk *new_chunk(Profile *profile)
{
    guint number = profile->chunks->len;
    if (number < CHUNKS_PER_PAGE)
        return arena_new(&profile->arena, SampleChunk, 1);
    GPtrArray *pages = profile->index->huge_pages;
    if (number % CHUNKS_PER_PAGE == 0)
        g_ptr_array_add(pages, pages_new_huge());
    return (SampleChunk *)pages->pdata[pages->len - 1] + number % CHUNKS_PER_PAGE;
}

static SampleChunk *chunk_with_room(Profile *profile)
{
    GPtrArray *chunks = profile->chunks;
    SampleChunk *chunk = chunks->len ? g_ptr_array_index(chunks, chunks->len - 1) : NULL;
    if (!chunk || chunk->count == SAMPLE_CHUNK_SIZE) {
        chunk = new_chunk(profile);
        chunk->count = 0;
        g_ptr_array_add(chunks, chunk);
    }
    return chunk;
}

void profile_add_sample_late(Profile *profile, const ProfileSample *sample)
{
    if (sample->time < FIRST_MADE_UP_TIME) {
        if (!profile->first_time || sample->time < profile->first_time)
            profile->first_time = sample->time;
        profile->last_time = MAX(profile->last_time, sample->time);
    }
    ProfileEvent *event = profile_event(profile, sample->event);
    event->samples++;
    event->period += sample->period;

    SampleChunk *chunk = chunk_with_room(profile);
    uint32_t row = chunk->count++;
    chunk->time[row] = sample->time;
    chunk->period[row] = sample->period;
    intern_stack_late(profile, sample->stack, &chunk->stack[row]);
    chunk->task[row] = intern_task(profile, &sample->task);
    chunk->cpu[row] = sample->cpu;
    chunk->event[row] = sample->event;
    chunk->target[row] = sample->target;
    chunk->details[row] =
        sample->details ? intern_details(profile, sample->details) : sample->payload;
}

void profile_add_sample(Profile *profile, const ProfileSample *sample)
{
    profile_add_sample_late(profile, sample);
    profile_settle(profile);
}
