#include "profile/recording.h"

#include "profile/playback.h"
#include "stream/replay.h"

struct Recording {
    RecordingOptions options;
    Diagnostics *diagnostics;
    Whereabouts whereabouts;
    Header header;
    Reader *reader;
    Target *target;
    Pipeline *pipeline;
    FrameTable *frames;
    TraceFormats *trace_formats; /* NULL until the header has them. */
    GArray *samples_at;          /* Of uint64_t, by FrameId. */
    GString *trace_text;

    Replay replay;
    SampleVisitor *visitor;
    RecordObserver *observer;
    void *visitor_data;
    FrameId stack[STACK_MAX_DEPTH + 1];
};

static const char *name_kernel_address(void *data, uint64_t address, uint64_t *start)
{
    Recording *recording = data;
    const Mapping *mapping = kernel_find(target_kernel(recording->target), KERNEL_HOST, address);
    const Symbol *symbol =
        mapping && mapping->object
            ? object_find_symbol(mapping->object, mapping_offset(mapping, address))
            : NULL;
    if (!symbol)
        return NULL;
    *start = address - (mapping_offset(mapping, address) - symbol->offset);
    return symbol->name;
}

/* In a pipe they come among the records. */
static void load_trace_formats(Recording *recording)
{
    if (recording->trace_formats || !recording->header.tracing_data)
        return;
    recording->trace_formats = trace_formats_new(recording->header.tracing_data);
    trace_formats_name_events(recording->trace_formats, &recording->header);
    trace_formats_set_resolver(recording->trace_formats, name_kernel_address, recording);
}

Recording *recording_open(const RecordingOptions *options, GError **error)
{
    g_autoptr(Recording) recording = g_new0(Recording, 1);
    recording->options = *options;
    recording->diagnostics = diagnostics_new();
    recording->frames = frame_table_new(options->naming);
    recording->samples_at = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    recording->trace_text = g_string_new(NULL);
    header_init(&recording->header);
    WhereaboutsRequest request = {options->path,   options->force,    &options->search,
                                  &options->cache, options->progress, recording->diagnostics};
    if (!whereabouts_init(&recording->whereabouts, &request, error))
        return NULL;
    const char *path = recording->whereabouts.recording;
    ObjectStoreOptions store = {.force = options->force,
                                .diagnostics = recording->diagnostics,
                                .search = recording->whereabouts.search};
    recording->target = target_new(&recording->header, &store);
    jit_set_recording(target_jit(recording->target), path);
    recording->pipeline = pipeline_new(&recording->header, recording->target);
    recording->reader =
        replay_open(path, options->force, &recording->header, recording->diagnostics, error);
    return recording->reader ? g_steal_pointer(&recording) : NULL;
}

void recording_free(Recording *recording)
{
    progress_end(recording->options.progress);
    g_clear_pointer(&recording->replay.merger, merger_free);
    g_clear_pointer(&recording->reader, reader_free);
    g_clear_pointer(&recording->trace_formats, trace_formats_free);
    g_clear_pointer(&recording->pipeline, pipeline_free);
    frame_table_free(recording->frames);
    g_clear_pointer(&recording->target, target_free);
    whereabouts_clear(&recording->whereabouts);
    header_clear(&recording->header);
    g_array_unref(recording->samples_at);
    g_string_free(recording->trace_text, TRUE);
    diagnostics_free(recording->diagnostics);
    g_free(recording);
}

static bool visit_sample(void *data, const Hit *hit, GError **error)
{
    Recording *recording = data;
    load_trace_formats(recording);
    const Stack *stack = hit->stack;
    uint32_t limit = recording->options.max_stack ? recording->options.max_stack : UINT32_MAX;
    bool hides_end = stack->depth >= limit && unwind_end_is_truncated(stack->end);
    FrameId *ids = recording->stack;
    uint32_t depth =
        frame_table_intern_stack(recording->frames, stack->frames, MIN(stack->depth, limit),
                                 hides_end ? UNWIND_END_UNKNOWN : stack->end, ids);

    if (ids[0] >= recording->samples_at->len)
        g_array_set_size(recording->samples_at, ids[0] + 1);
    g_array_index(recording->samples_at, uint64_t, ids[0])++;
    return recording->visitor(recording->visitor_data, hit, ids, depth, error);
}

static bool visit_nothing(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                          GError **error)
{
    return true;
}

bool recording_gather_frames(Recording *recording, GError **error)
{
    return recording_replay(recording, visit_nothing, NULL, error);
}

static bool dispatch(void *data, const Record *record, GError **error)
{
    Recording *recording = data;
    if (recording->observer)
        recording->observer(recording->visitor_data, record);
    return pipeline_dispatch(recording->pipeline, record, error);
}

void recording_set_observer(Recording *recording, RecordObserver *observer)
{
    recording->observer = observer;
}

bool recording_observe(Recording *recording, RecordObserver *observer, void *data, GError **error)
{
    recording->observer = observer;
    return recording_replay(recording, NULL, data, error);
}

void playback_begin(Recording *recording, SampleVisitor *visitor, void *data)
{
    recording->visitor = visitor;
    recording->visitor_data = data;
    Sink sink = {
        .sample = visitor ? visit_sample : NULL,
        .data = recording,
        .drops_callers = recording->options.max_stack == 1,
    };
    pipeline_set_sink(recording->pipeline, &sink);
    recording->replay = (Replay){recording->reader, &recording->header,
                                 merger_new(&recording->header, dispatch, recording),
                                 recording->options.progress, recording->diagnostics};
}

bool playback_step(Recording *recording, GError **error)
{
    return replay_step(&recording->replay, error) &&
           (!playback_has_ended(recording) || pipeline_finish(recording->pipeline, error));
}

bool playback_has_ended(const Recording *recording)
{
    return recording->replay.has_ended;
}

bool recording_replay(Recording *recording, SampleVisitor *visitor, void *data, GError **error)
{
    playback_begin(recording, visitor, data);
    bool read = true;
    while (read && !playback_has_ended(recording))
        read = playback_step(recording, error);
    g_clear_pointer(&recording->replay.merger, merger_free);
    load_trace_formats(recording);
    progress_end(recording->options.progress);
    return read;
}

bool recording_walk(Recording *recording, RecordVisitor *visitor, void *data, GError **error)
{
    GError *failure = NULL;
    RawRecord raw;
    uint64_t position = reader_position(recording->reader);
    for (uint64_t end = position; reader_next(recording->reader, &raw, &failure);) {
        if (reader_position(recording->reader) != end)
            position = end;
        end = reader_position(recording->reader);
        Record record;
        bool damaged = !record_decode(&recording->header, raw.bytes, &record);
        if (!visitor(data, &record, damaged, position, error))
            return false;
    }
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

static bool skim(Recording *recording, bool to_the_end, GError **error)
{
    GError *failure = NULL;
    RawRecord record;
    while (reader_next(recording->reader, &record, &failure)) {
        if (!to_the_end &&
            record_peek_type(record.bytes, recording->header.swap) == PERF_RECORD_SAMPLE)
            break;
    }
    load_trace_formats(recording);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

bool recording_read_header(Recording *recording, GError **error)
{
    return skim(recording, false, error);
}

bool recording_read_run_end(Recording *recording, GError **error)
{
    return skim(recording, true, error);
}

const RecordingOptions *recording_options(const Recording *recording)
{
    return &recording->options;
}

const Whereabouts *recording_whereabouts(const Recording *recording)
{
    return &recording->whereabouts;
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

const GArray *recording_samples_at(const Recording *recording)
{
    return recording->samples_at;
}

GPtrArray *recording_objects_hit(Recording *recording)
{
    GPtrArray *objects = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (FrameId id = 0; id < frame_table_count(recording->frames); id++) {
        Object *object = frame_table_frame(recording->frames, id).object;
        if (object && g_hash_table_add(seen, object))
            g_ptr_array_add(objects, object);
    }
    return objects;
}

TraceFormats *recording_trace_formats(Recording *recording)
{
    load_trace_formats(recording);
    return recording->trace_formats;
}

const char *recording_trace_text(Recording *recording, const Record *sample)
{
    if (!recording->trace_formats)
        return NULL;
    Payload payload = trace_formats_payload(recording->trace_formats, &recording->header, sample);
    bool is_latency = sample->event->attr.type != PERF_TYPE_TRACEPOINT;
    if (!payload.layout || !(payload.layout->has_notes || is_latency))
        return trace_formats_print(recording->trace_formats, sample);
    GString *text = g_string_truncate(recording->trace_text, 0);
    if (is_latency)
        g_string_append(g_string_append(text, "probe="), payload.layout->event);
    payload_print(&payload, text);
    return text->str;
}

Diagnostics *recording_diagnostics(Recording *recording)
{
    return recording->diagnostics;
}
