#include "profile/recording.h"

#include "stream/replay.h"

struct Recording {
    RecordingOptions options;
    Diagnostics *diagnostics;
    Header header;
    Reader *reader;
    Target *target;
    Pipeline *pipeline;
    FrameTable *frames;
    GArray *samples_at; /* Of uint64_t, by FrameId. */

    SampleVisitor *visitor;
    void *visitor_data;
    FrameId stack[STACK_MAX_DEPTH + 1];
};

Recording *recording_open(const RecordingOptions *options, GError **error)
{
    g_autoptr(Recording) recording = g_new0(Recording, 1);
    recording->options = *options;
    recording->diagnostics = diagnostics_new();
    recording->frames = frame_table_new(options->naming);
    recording->samples_at = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    header_init(&recording->header);
    ObjectStoreOptions store = {.diagnostics = recording->diagnostics};
    recording->target = target_new(&recording->header, &store);
    recording->pipeline = pipeline_new(&recording->header, recording->target);
    recording->reader = reader_open(options->path, options->force, &recording->header,
                                    recording->diagnostics, error);
    return recording->reader ? g_steal_pointer(&recording) : NULL;
}

void recording_free(Recording *recording)
{
    progress_end(recording->options.progress);
    g_clear_pointer(&recording->reader, reader_free);
    pipeline_free(recording->pipeline);
    frame_table_free(recording->frames);
    target_free(recording->target);
    header_clear(&recording->header);
    g_array_unref(recording->samples_at);
    diagnostics_free(recording->diagnostics);
    g_free(recording);
}

static bool visit_sample(void *data, const Hit *hit, GError **error)
{
    Recording *recording = data;
    const Stack *stack = hit->stack;
    uint32_t limit = recording->options.max_stack ? recording->options.max_stack : UINT32_MAX;
    uint32_t depth = MIN(stack->depth, limit);
    FrameId *ids = recording->stack;
    for (uint32_t i = 0; i < depth; i++) {
        const StackFrame *found = &stack->frames[i];
        Frame frame = {.object = found->object, .offset = found->offset, .kind = found->kind};
        ids[i] = frame_table_intern(recording->frames, &frame);
    }
    if (unwind_end_is_truncated(stack->end) && depth < limit)
        ids[depth++] = frame_table_intern(recording->frames, &(Frame){.kind = FRAME_TRUNCATED});

    if (ids[0] >= recording->samples_at->len)
        g_array_set_size(recording->samples_at, ids[0] + 1);
    g_array_index(recording->samples_at, uint64_t, ids[0])++;
    return recording->visitor(recording->visitor_data, hit, ids, depth, error);
}

bool recording_replay(Recording *recording, SampleVisitor *visitor, void *data, GError **error)
{
    recording->visitor = visitor;
    recording->visitor_data = data;
    Sink sink = {.sample = visitor ? visit_sample : NULL, .data = recording};
    pipeline_set_sink(recording->pipeline, &sink);
    bool read =
        replay_file(recording->reader, &recording->header, pipeline_dispatch, recording->pipeline,
                    recording->options.progress, recording->diagnostics, error);
    progress_end(recording->options.progress);
    return read;
}

bool recording_read_header(Recording *recording, GError **error)
{
    GError *failure = NULL;
    RawRecord record;
    while (reader_next(recording->reader, &record, &failure)) {
        if (record_peek_type(record.bytes, recording->header.swap) == PERF_RECORD_SAMPLE)
            break;
    }
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

const RecordingOptions *recording_options(const Recording *recording)
{
    return &recording->options;
}

const Header *recording_header(const Recording *recording)
{
    return &recording->header;
}

const Tally *recording_tally(const Recording *recording)
{
    return pipeline_tally(recording->pipeline);
}

FrameTable *recording_frames(Recording *recording)
{
    return recording->frames;
}

uint64_t recording_samples_at(const Recording *recording, FrameId frame)
{
    const GArray *counts = recording->samples_at;
    return frame < counts->len ? g_array_index(counts, uint64_t, frame) : 0;
}

Diagnostics *recording_diagnostics(Recording *recording)
{
    return recording->diagnostics;
}
