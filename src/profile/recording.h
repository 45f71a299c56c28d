/* A recording opened for reading: the file, played once through the pipeline. */
#pragma once

#include "base/progress.h"
#include "profile/frames.h"
#include "unwind/pipeline.h"

typedef struct {
    const char *path;   /* "-" is standard input. */
    bool force;         /* Read a file that belongs to someone else. */
    uint32_t max_stack; /* Keep this many frames from the leaf; 0 keeps all. */
    Naming naming;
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

/* Reads just far enough that the header is as complete as it will be, in place of a replay. */
bool recording_read_header(Recording *recording, GError **error);

const RecordingOptions *recording_options(const Recording *recording);
const Header *recording_header(const Recording *recording);
const Tally *recording_tally(const Recording *recording);
FrameTable *recording_frames(Recording *recording);

/* How many of the samples replayed so far were taken at this frame. */
uint64_t recording_samples_at(const Recording *recording, FrameId frame);

/* Notices of trouble with the file and its objects. `health_assess` adds to them. */
Diagnostics *recording_diagnostics(Recording *recording);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)
