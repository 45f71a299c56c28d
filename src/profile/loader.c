#include "profile/loader.h"

#include "object/preload.h"
#include "perfdata/attr.h"
#include "perfdata/synthetic.h"
#include "profile/chronicle.h"

enum {
    FRAMES_BETWEEN_UPDATES = 64,
};

struct Loader {
    Profile *profile;
    const Header *header;
    Recording *recording;   /* NULL for a live stream. */
    GArray *event_ids;      /* Of EventId, by index in the header. */
    GHashTable *by_name;    /* A common name gives its EventId plus one. */
    GHashTable *names_seen; /* An event that is recorded twice is two events. */
    uint64_t resume_time;   /* Where its samples begin, if others came before. */
    uint64_t time_shift;

    Chronicle *chronicle;
    FrameTable *frames; /* The recording's own. */
    GArray *frame_ids;  /* If that is not the profile's: of FrameId, by its ids. */
    FrameId stack[STACK_MAX_DEPTH + 1];
};

Loader *loader_new(Profile *profile, const Header *header)
{
    Loader *loader = g_new0(Loader, 1);
    loader->profile = profile;
    loader->header = header;
    loader->event_ids = g_array_new(FALSE, FALSE, sizeof(EventId));
    loader->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    loader->names_seen = g_hash_table_new(g_str_hash, g_str_equal);
    loader->frame_ids = g_array_new(FALSE, FALSE, sizeof(FrameId));
    loader->resume_time = profile->last_time;
    for (EventId id = profile->events->len; id-- > 0;)
        g_hash_table_insert(loader->by_name, (char *)profile_event(profile, id)->name,
                            GUINT_TO_POINTER(id + 1));
    profile_forget_ids(profile);
    return loader;
}

void loader_free(Loader *loader)
{
    g_array_unref(loader->event_ids);
    g_hash_table_unref(loader->by_name);
    g_hash_table_unref(loader->names_seen);
    g_array_unref(loader->frame_ids);
    g_free(loader);
}

void loader_set_recording(Loader *loader, Recording *recording)
{
    loader->recording = recording;
}

static TraceFormats *formats_of(const Loader *loader)
{
    return loader->recording ? recording_trace_formats(loader->recording) : NULL;
}

static void classify_event(Loader *loader, const Event *event, ProfileEvent *known)
{
    known->is_latency = synthetic_kind(&event->attr) == SYNTHETIC_LATENCY;
    TraceFormats *formats = event->attr.type == PERF_TYPE_TRACEPOINT ? formats_of(loader) : NULL;
    const PayloadLayout *layout =
        formats ? trace_formats_layout(formats, loader->header, event->attr.config) : NULL;
    if (layout) {
        known->is_probe = layout->is_probe;
        known->may_be_site = layout->is_probe && !layout->has_notes;
        g_ptr_array_add(loader->profile->layouts, (PayloadLayout *)layout);
    }
}

/* In a pipe, events come among the records. */
static void add_new_events(Loader *loader)
{
    while (loader->event_ids->len < loader->header->events->len) {
        const Event *event = header_event(loader->header, loader->event_ids->len);
        bool is_first = g_hash_table_add(loader->names_seen, (char *)event->name);
        EventId id = GPOINTER_TO_UINT(g_hash_table_lookup(loader->by_name, event->common_name));
        if (!id || !is_first) {
            id = profile_add_event(loader->profile, event->common_name, &event->attr) + 1;
            g_hash_table_insert(loader->by_name, (char *)event->common_name, GUINT_TO_POINTER(id));
        }
        classify_event(loader, event, profile_event(loader->profile, id - 1));
        g_array_append_vals(loader->event_ids, &(EventId){id - 1}, 1);
    }
}

static EventId event_id(const Loader *loader, uint32_t index)
{
    return g_array_index(loader->event_ids, EventId, index);
}

/* A latency always needs its layout, which names its probe. */
static DetailsId keep_payload(Loader *loader, const Record *record)
{
    const ProfileEvent *event =
        profile_event(loader->profile, event_id(loader, record->event->index));
    Keeping keeping = loader->profile->keeping;
    bool keeps_fields = keeping == KEEP_PROBES_FIELDS ? event->is_probe || event->is_latency
                                                      : keeping != KEEP_NO_FIELDS;
    TraceFormats *formats = keeps_fields || event->is_latency ? formats_of(loader) : NULL;
    if (!formats)
        return 0;
    Payload payload = trace_formats_payload(formats, loader->header, record);
    payload.size = keeps_fields ? payload.size : 0;
    return payload.layout ? profile_add_payload(loader->profile, payload) : 0;
}

static ProfileSample describe_sample(Loader *loader, const Hit *hit, ProfileStack stack)
{
    const Record *record = hit->record;
    add_new_events(loader);
    if (loader->resume_time) {
        loader->time_shift = loader->resume_time - record->time;
        loader->resume_time = 0;
    }
    return (ProfileSample){
        .time = record->time + (record->time < FIRST_MADE_UP_TIME ? loader->time_shift : 0),
        .period = record->sample.period,
        .stack = stack,
        .task = {record->pid, record->tid, hit->comm, hit->cgroup},
        .cpu = synthetic_kind(&record->event->attr) ? -1 : record->cpu,
        .event = event_id(loader, record->event->index),
        .target = NO_FRAME,
        .details = synthetic_details(loader->header, record->event, record->sample.address),
        .payload = record->sample.raw_size ? keep_payload(loader, record) : 0,
    };
}

void loader_add(Loader *loader, const Hit *hit, ProfileStack stack)
{
    ProfileSample sample = describe_sample(loader, hit, stack);
    profile_add_sample(loader->profile, &sample);
}

static const FrameId *adopt_frames(Loader *loader, const FrameId *frames, uint32_t depth)
{
    while (loader->frame_ids->len < frame_table_count(loader->frames)) {
        Frame frame = frame_table_frame(loader->frames, loader->frame_ids->len);
        FrameId id = frame_table_intern(loader->profile->frames, &frame);
        g_array_append_val(loader->frame_ids, id);
    }
    for (uint32_t i = 0; i < depth; i++)
        loader->stack[i] = g_array_index(loader->frame_ids, FrameId, frames[i]);
    return loader->stack;
}

static bool add_sample(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                       GError **error)
{
    Loader *loader = data;
    if (loader->frames != loader->profile->frames)
        frames = adopt_frames(loader, frames, depth);
    ProfileSample sample = describe_sample(loader, hit, (ProfileStack){frames, depth});
    profile_add_sample_late(loader->profile, &sample);
    return true;
}

static FrameId intern_branch_end(const Loader *loader, const Hit *hit, uint32_t word)
{
    StackFrame end =
        chain_resolve_branch(words_at(&hit->record->sample.branches, word), hit->spaces);
    return frame_table_intern(loader->profile->frames, &(Frame){end.object, end.offset, end.kind});
}

static bool add_branches(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                         GError **error)
{
    Loader *loader = data;
    FrameId source;
    ProfileSample sample = describe_sample(loader, hit, (ProfileStack){&source, 1});
    sample.period = 1;
    for (uint32_t i = 0; i < hit->record->sample.branches.count; i += WORDS_PER_BRANCH) {
        source = intern_branch_end(loader, hit, i);
        sample.target = intern_branch_end(loader, hit, i + 1);
        profile_add_sample(loader->profile, &sample);
    }
    return true;
}

/* Of several events that could tell the CPU time, the first does. */
void loader_finish(Loader *loader, const Tally *tally)
{
    add_new_events(loader);
    ProfileEvent *timer = NULL;
    for (uint32_t i = 0; i < loader->event_ids->len; i++) {
        ProfileEvent *event = profile_event(loader->profile, event_id(loader, i));
        EventTally counted = tally_event(tally, i);
        uint64_t ns = 0;
        attr_cpu_ns(&header_event(loader->header, i)->attr, counted.samples, counted.period, &ns);
        if (ns && !timer)
            timer = event;
        if (timer && event == timer)
            timer->cpu_ns += ns;
    }
}

static void observe(void *data, const Record *record)
{
    chronicle_observe(((Loader *)data)->chronicle, record);
}

static bool add_recording(Profile *profile, Recording *recording, LoadMode mode, GError **error)
{
    g_ptr_array_add(profile->recordings, recording);
    g_autoptr(Loader) loader = loader_new(profile, recording_header(recording));
    g_autoptr(Chronicle) chronicle = chronicle_new(recording);
    loader->recording = recording;
    loader->chronicle = chronicle;
    loader->frames = recording_frames(recording);
    recording_set_observer(recording, observe);
    if (!recording_replay(recording, mode == LOAD_SAMPLES ? add_sample : add_branches, loader,
                          error))
        return false;
    profile_settle(profile);
    chronicle_finish(chronicle, profile->timeline, loader->time_shift);
    if (mode == LOAD_SAMPLES)
        loader_finish(loader, recording_tally(recording));
    else
        add_new_events(loader);
    return true;
}

static void preload_objects(const FrameTable *frames)
{
    Naming naming = frame_table_naming(frames);
    g_autoptr(Preload) preload = preload_new(naming.inlines || naming.lines);
    for (FrameId id = 0; id < frame_table_count(frames); id++) {
        Frame frame = frame_table_frame(frames, id);
        if (frame.object)
            preload_add(preload, frame.object, frame.offset);
    }
    preload_run(preload);
}

void profile_name_frames(const Profile *profile)
{
    Recording *recording = profile_recording(profile);
    Progress *progress = recording ? recording_options(recording)->progress : NULL;
    uint32_t count = frame_table_count(profile->frames);
    progress_update(progress, "Naming functions", 0, count);
    preload_objects(profile->frames);
    for (FrameId id = 0; id < count; id++) {
        if (id % FRAMES_BETWEEN_UPDATES == 0)
            progress_update(progress, "Naming functions", id, count);
        frame_table_sites(profile->frames, id);
    }
    progress_end(progress);
}

Profile *profile_load(const GPtrArray *recordings, LoadMode mode, Keeping keeping, GError **error)
{
    g_autoptr(Profile) profile = profile_new(recording_frames(g_ptr_array_index(recordings, 0)));
    profile->keeping = keeping;
    for (guint i = 0; i < recordings->len; i++) {
        if (!add_recording(profile, g_ptr_array_index(recordings, i), mode, error))
            return NULL;
    }
    profile_name_frames(profile);
    return g_steal_pointer(&profile);
}
