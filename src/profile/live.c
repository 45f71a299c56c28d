#include "profile/live.h"

#include "profile/loader.h"

TABLE_DEFINE(TraceStacks, trace_stacks, const Trace *, ProfileStack, hash_pointer, TABLE_SAME)

static ProfileStack intern_frames(FrameTable *table, const Trace *trace, Arena *arena)
{
    FrameId *ids = arena_new(arena, FrameId, trace->depth + 1);
    uint32_t depth = frame_table_intern_stack(table, trace->frames, trace->depth, trace->end, ids);
    return (ProfileStack){ids, depth};
}

/* `samples_at` gets the number of samples that were taken in each frame. */
static void load(Profile *profile, const Snapshot *snapshot, const Header *header,
                 GArray *samples_at)
{
    g_autoptr(Loader) loader = loader_new(profile, header);
    g_auto(TraceStacks) stacks = {0};
    g_auto(Arena) arena = {0};
    for (guint i = 0; i < snapshot->samples->len; i++) {
        const HeldSample *sample = snapshot_sample(snapshot, i);
        const Trace *trace = sample->trace;
        bool added;
        ProfileStack *stack = &trace_stacks_insert(&stacks, trace, &added)->value;
        if (added) {
            *stack = intern_frames(profile->frames, trace, &arena);
            g_array_set_size(samples_at, frame_table_count(profile->frames));
        }
        g_array_index(samples_at, uint64_t, stack->frames[0])++;
        Record record = held_sample_record(sample);
        loader_add(loader, &(Hit){&record, trace->comm, trace->cgroup}, *stack);
    }
    loader_finish(loader, &snapshot->tally);
}

LiveProfile *live_profile_new(Recent *recent, const Header *header, Naming naming)
{
    LiveProfile *live = g_new(LiveProfile, 1);
    *live = (LiveProfile){
        .snapshot = snapshot_take(recent),
        .profile = profile_new(frame_table_new(naming)),
        .diagnostics = diagnostics_new(),
    };
    g_autoptr(GArray) samples_at = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    load(live->profile, live->snapshot, header, samples_at);
    live->health = health_assess_run(header, &live->snapshot->tally, live->diagnostics);
    health_assess_symbols(&live->health, live->profile->frames, samples_at, live->diagnostics);
    return live;
}

void live_profile_free(LiveProfile *live)
{
    FrameTable *frames = live->profile->frames;
    profile_free(live->profile);
    frame_table_free(frames);
    snapshot_free(live->snapshot);
    diagnostics_free(live->diagnostics);
    g_free(live);
}
