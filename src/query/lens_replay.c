#include "query/lens_replay.h"

#include "base/error.h"
#include "profile/loader.h"
#include "query/fields.h"
#include "query/shape.h"
#include "query/sieve.h"

typedef struct {
    const Header *header;
    Profile *profile; /* It holds only the latest sample. */
    Loader *loader;
    Sieve *where;
    bool needs_end; /* It tests for a share of the recording's length. */
    Sieve *focus;
    Shape *shape;
    GArray *has_focus; /* By FrameId: 0 until it is known, and then the answer plus one. */
    SampleVisitor *visitor;
    void *data;
    const char *unchecked; /* The test, until its fields have been looked for. */
    Stack stack;
    FrameId frames[STACK_MAX_DEPTH + 1];
} Replay;

static bool has_share(const Expression *test)
{
    bool found = false;
    for (guint i = 0; i < test->choices->len; i++) {
        const Choice *choice = &g_array_index(test->choices, Choice, i);
        found |= !choice->pattern && (choice->low.is_share || choice->high.is_share);
    }
    for (guint i = 0; i < test->operands->len; i++)
        found |= has_share(test->operands->pdata[i]);
    return found;
}

static bool passes(Replay *replay, const Hit *hit, ProfileStack stack)
{
    Profile *profile = replay->profile;
    loader_add(replay->loader, hit, stack);
    profile->last_time = MAX(profile->last_time, replay->header->last_sample_time);
    SampleChunk *chunk = g_ptr_array_index(profile->chunks, 0);
    bool kept[SAMPLE_CHUNK_SIZE];
    kept[0] = true;
    sieve_sift(replay->where, chunk, kept);
    chunk->count = 0;
    return kept[0];
}

static bool has_focus(Replay *replay, FrameId frame)
{
    FrameTable *table = replay->profile->frames;
    if (frame >= replay->has_focus->len)
        g_array_set_size(replay->has_focus, frame_table_count(table));
    uint8_t *answer = &g_array_index(replay->has_focus, uint8_t, frame);
    for (uint32_t level = 0; !*answer && level < frame_table_sites(table, frame).count; level++) {
        Place place = place_at_level(table, frame, level);
        *answer = sieve_passes_place(replay->focus, &place) ? 2 : 0;
    }
    *answer = MAX(*answer, 1);
    return *answer == 2;
}

static bool visit(void *data, const Hit *hit, const FrameId *frames, uint32_t depth, GError **error)
{
    Replay *replay = data;
    ProfileStack stack = {frames, depth};
    if (replay->needs_end && !replay->header->last_sample_time)
        return error_set(error, "a share of the time needs the recording's length, which a pipe or "
                                "an unfinished file does not state; give seconds, as in --where "
                                "'time > 1.5s'");
    bool is_dropped = replay->where && !passes(replay, hit, stack);
    if (!fields_check_test(replay->profile, g_steal_pointer(&replay->unchecked), error))
        return false;
    if (is_dropped)
        return true;
    const KeptFrame *kept = replay->shape ? shape_apply(replay->shape, stack, &depth) : NULL;
    for (uint32_t i = 0; i < depth; i++) {
        uint32_t index = kept ? kept[i].index : i;
        replay->frames[i] = frames[index];
        replay->stack.frames[i] =
            index < hit->stack->depth ? hit->stack->frames[index] : (StackFrame){0};
    }
    while (replay->focus && depth > 0 && !has_focus(replay, replay->frames[depth - 1]))
        depth--;
    replay->stack.depth = depth;
    Hit reshaped = *hit;
    reshaped.stack = &replay->stack;
    return depth == 0 || replay->visitor(replay->data, &reshaped, replay->frames, depth, error);
}

bool lens_replay(Recording *recording, const Lens *lens, SampleVisitor *visitor, void *data,
                 GError **error)
{
    if (!lens_drops_samples(lens) && !lens->hide && !lens->api)
        return recording_replay(recording, visitor, data, error);
    g_autoptr(Profile) profile = profile_new(recording_frames(recording));
    g_autoptr(Loader) loader = loader_new(profile, recording_header(recording));
    loader_set_recording(loader, recording);
    Keys keys = lens_keys(lens);
    profile->keeping = keys_reads(&keys) & READS_FIELDS ? KEEP_LATEST_FIELDS : KEEP_NO_FIELDS;
    g_autoptr(Sieve) where = sieve_new(profile, lens->where);
    g_autoptr(Sieve) focus = sieve_new(profile, lens->focus);
    g_autoptr(Shape) shape = shape_new(profile, lens);
    g_autoptr(GArray) answers = g_array_new(FALSE, TRUE, 1);
    g_autofree Replay *replay = g_new(Replay, 1);
    g_autoptr(Expression) test = lens->where ? expression_of(lens->where) : NULL;
    *replay = (Replay){
        .header = recording_header(recording),
        .profile = profile,
        .loader = loader,
        .where = where,
        .needs_end = test && has_share(test),
        .focus = focus,
        .shape = shape,
        .has_focus = answers,
        .visitor = visitor,
        .data = data,
        .unchecked = lens->where,
    };
    if (!recording_replay(recording, visit, replay, error))
        return false;
    fields_note_namesakes(profile, &keys, recording_diagnostics(recording));
    const char *lack = profile->events->len ? dimension_lack(profile, keys_reads(&keys)) : NULL;
    if (lack)
        diagnostics_add(recording_diagnostics(recording), "%s", lack);
    return true;
}
