/* A recording opened for reading: the file, played once through the pipeline. */
#pragma once

#include "base/progress.h"
#include "events/tracepoint.h"
#include "profile/frames.h"
#include "profile/whereabouts.h"
#include "unwind/pipeline.h"

typedef struct {
    const char *path;   /* "-" is standard input. */
    bool force;         /* Read a file that belongs to someone else. */
    uint32_t max_stack; /* Keep this many frames from the leaf; 0 keeps all. */
    Naming naming;
    Search search;
    CacheSettings cache;
    Progress *progress;
} RecordingOptions;

typedef struct Recording Recording;

/* `hit->stack` as frame ids, cut to `max_stack` and closed with FRAME_TRUNCATED where that is
 * due. Returning false, with `error` set, ends the replay. */
typedef bool SampleVisitor(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                           GError **error);

Recording *recording_open(const RecordingOptions *options, GError **error);
void recording_free(Recording *recording);

/* Visits every sample in time order. With no visitor, it only counts. Call it once. */
bool recording_replay(Recording *recording, SampleVisitor *visitor, void *data, GError **error);

typedef void RecordObserver(void *data, const Record *record);

/* Has the next replay show it every record too, with the visitor's data. */
void recording_set_observer(Recording *recording, RecordObserver *observer);

/* A replay that shows every record as it is, in time order, and finds no stacks. */
bool recording_observe(Recording *recording, RecordObserver *observer, void *data, GError **error);

/* A replay that only fills the table of frames. */
bool recording_gather_frames(Recording *recording, GError **error);

/* `position` is the record's place in the file, or that of the compressed record that holds it. */
typedef bool RecordVisitor(void *data, const Record *record, bool damaged, uint64_t position,
                           GError **error);

/* Visits every record in the file's own order, in place of a replay. */
bool recording_walk(Recording *recording, RecordVisitor *visitor, void *data, GError **error);

/* Reads just far enough that the header is as complete as it will be, in place of a replay. */
bool recording_read_header(Recording *recording, GError **error);
/* After that, passes over the other records, for what the header learns from the last. */
bool recording_read_run_end(Recording *recording, GError **error);

const RecordingOptions *recording_options(const Recording *recording);
const Whereabouts *recording_whereabouts(const Recording *recording);
const Header *recording_header(const Recording *recording);
const Tally *recording_tally(const Recording *recording);
FrameTable *recording_frames(Recording *recording);

/* Of uint64_t, by FrameId: how many of the samples replayed so far were taken there. */
const GArray *recording_samples_at(const Recording *recording);

/* The objects in the stacks replayed so far, in the order of their first appearance. */
GPtrArray *recording_objects_hit(Recording *recording);

/* NULL while the recording has shown none. */
TraceFormats *recording_trace_formats(Recording *recording);

/* A tracepoint sample's payload as text, or NULL. It lasts until the next call. */
const char *recording_trace_text(Recording *recording, const Record *sample);

/* Notices of trouble with the file and its objects. `health_assess` adds to them. */
Diagnostics *recording_diagnostics(Recording *recording);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)
